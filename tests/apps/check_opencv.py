"""OpenCV's functions on a UMat, which OpenCL computes, against the same on an array, which the CPU does."""

import os

import cv2
import numpy as np
from checking import compare, picture

os.environ |= {"OPENCV_OPENCL_DEVICE": ":GPU|ACCELERATOR|CPU:0", "OPENCV_OPENCL_RAISE_ERROR": "1"}
assert cv2.ocl.useOpenCL()
colour = np.uint8(picture(120, 160) * 255)
grey = colour[..., 1].copy()
patch = grey[40:52, 60:72].copy()
tilt = np.array([[0.9, 0.1, 5], [-0.05, 1, 8], [2e-4, 1e-4, 1]])


def foreground(wrap):
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for _ in range(4):
        subtractor.apply(wrap(colour))
    return subtractor.apply(wrap(cv2.circle(colour.copy(), (80, 60), 20, (255, 0, 0), -1)))


for name, tolerance, compute in [
    ("Lab", 2e-3, lambda wrap: cv2.cvtColor(wrap(colour), cv2.COLOR_RGB2Lab)),
    ("Scharr", 1e-6, lambda wrap: cv2.Scharr(wrap(grey), cv2.CV_32F, 1, 0)),
    ("bilateral filter", 4e-3, lambda wrap: cv2.bilateralFilter(wrap(grey), 5, 30, 3)),
    ("CLAHE", 2e-3, lambda wrap: cv2.createCLAHE(3, (4, 4)).apply(wrap(grey))),
    ("perspective", 5e-3, lambda wrap: cv2.warpPerspective(wrap(colour), tilt, (160, 120))),
    ("pyramid", 2e-3, lambda wrap: cv2.pyrUp(wrap(colour))),
    ("template", 1e-5, lambda wrap: cv2.matchTemplate(wrap(grey), wrap(patch), cv2.TM_SQDIFF)),
    ("Harris", 1e-5, lambda wrap: cv2.cornerHarris(wrap(grey), 3, 3, 0.04)),
    ("transpose", 0, lambda wrap: cv2.transpose(wrap(colour))),
    ("sum", 0, lambda wrap: cv2.sumElems(wrap(colour))),
    ("foreground", 1e-3, foreground),
]:
    cv2.ocl.setUseOpenCL(False)
    want = compute(np.asarray)
    cv2.ocl.setUseOpenCL(True)
    got = compute(cv2.UMat)
    compare(name, got.get() if isinstance(got, cv2.UMat) else got, want, tolerance, np.mean)
