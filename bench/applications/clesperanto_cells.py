"""clesperanto labels the nuclei in a microscope's stacks. Each step sends new 16-bit counts, and reads labels back."""

import numpy as np
import pyclesperanto as cle
from scipy import ndimage
from workload import Camera, Workload, measure, require

DEPTH = 32
CELL = 40
BACKGROUND = 180
PEAK = 700
SIGMA = 1.5


class Cells(Workload):
    def __init__(self, scale: float) -> None:
        across = max(2, round(12 * scale**0.5))
        rng = np.random.default_rng(0)
        z, y, x = np.ogrid[:DEPTH, :CELL, :CELL]
        light = np.empty((DEPTH, across, CELL, across, CELL), np.float32)
        for row, column in np.ndindex(across, across):
            k, j, i = rng.uniform(-5, 5, 3) + [DEPTH / 2, CELL / 2, CELL / 2]
            distances = (z - k) ** 2 + (y - j) ** 2 + (x - i) ** 2
            light[:, row, :, column] = BACKGROUND + PEAK * np.exp(-distances / rng.uniform(30, 60))
        light = light.reshape(DEPTH, across * CELL, across * CELL)
        # With this many photons, shot noise is as good as normal.
        noise = (np.sqrt(light) * rng.standard_normal(light.shape, np.float32) for _ in range(3))
        self.camera = Camera([np.uint16(light + each) for each in noise])

    def open(self) -> None:
        # It has no code for the CPU to fall back to.
        cle.select_backend("opencl")
        self.opened = cle.select_device(0)

    def step(self) -> None:
        self.stack = self.camera.take()
        smooth = cle.gaussian_blur(cle.push(self.stack), sigma_x=SIGMA, sigma_y=SIGMA, sigma_z=SIGMA)
        bright = cle.greater_constant(smooth, scalar=BACKGROUND + PEAK / 3)
        self.labels = cle.pull(cle.connected_component_labeling(bright))

    def check(self) -> None:
        smooth = ndimage.gaussian_filter(np.float32(self.stack), SIGMA, mode="nearest")
        want, count = ndimage.label(smooth > BACKGROUND + PEAK / 3, np.ones((3, 3, 3)))
        got, cpu = (np.sort(np.bincount(labels.ravel())[1:]) for labels in (self.labels, want))
        require(got.size == count > 0, f"it found {got.size} nuclei, and the CPU {count}")
        require(np.allclose(got, cpu, rtol=0.02), "the nuclei's volumes are not the CPU's")

    def device(self) -> str:
        return str(self.opened.name)


measure(Cells)
