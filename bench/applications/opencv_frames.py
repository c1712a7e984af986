"""OpenCV finds the outlines in a colour video. Each step sends a new frame, and reads a mask back."""

import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from workload import Camera, Workload, measure, require

# OpenCV turns to the CPU without a word. It saves each program that it builds, so these must be among them.
PROGRAMS = ["color_rgb", "filter", "arithm", "threshold", "morph"]
SAVED_PROGRAMS = Path.home() / "opencv-programs"
os.environ |= {
    "OPENCV_OPENCL_DEVICE": ":GPU|ACCELERATOR|CPU:0",
    "OPENCV_OPENCL_RAISE_ERROR": "1",
    "OPENCV_OPENCL_CACHE_DIR": str(SAVED_PROGRAMS),
}


def outlines(frame: Any) -> Any:
    smooth = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (9, 9), 2)
    slope = cv2.magnitude(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1))
    steep = cv2.threshold(cv2.convertScaleAbs(slope), 24, 255, cv2.THRESH_BINARY)[1]
    return cv2.morphologyEx(steep, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))


class Frames(Workload):
    def __init__(self, scale: float) -> None:
        width, height = (max(1, round(120 * scale**0.5)) * unit for unit in (16, 9))
        rng = np.random.default_rng(0)
        scene = cv2.resize(rng.integers(40, 216, (9, 16, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
        balls = rng.integers(0, [width, height, height // 8 + 1, 256, 256, 256], (40, 6)).tolist()
        frames = []
        for time in range(8):
            frame = scene.copy()
            for x, y, radius, *colour in balls:
                cv2.circle(frame, (x + time * radius // 4, y), radius, colour, cv2.FILLED, cv2.LINE_AA)
            frames.append(cv2.add(frame, rng.integers(0, 5, frame.shape, np.uint8)))
        self.camera = Camera(frames)

    def open(self) -> None:
        require(cv2.ocl.useOpenCL(), "OpenCV has no OpenCL device")

    def step(self) -> None:
        self.frame = self.camera.take()
        self.mask = outlines(cv2.UMat(self.frame)).get()

    def check(self) -> None:
        saved = " ".join(path.name for path in SAVED_PROGRAMS.rglob("*.bin"))
        missing = [name for name in PROGRAMS if f"--{name}" not in saved]
        require(not missing, f"OpenCV built no OpenCL program for {', '.join(missing)}")
        want = outlines(self.frame)
        # A grey level that is rounded the other way moves an outline's border.
        require(np.count_nonzero(self.mask != want) < 0.05 * np.count_nonzero(want), "the mask is not the CPU's")

    def device(self) -> str:
        return str(cv2.ocl.Device.getDefault().name())


measure(Frames)
