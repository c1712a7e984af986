"""pyFAI regroups a powder pattern in two dimensions, and rejects its hot pixels, with OpenCL and with Cython."""

import numpy as np
import pyFAI
from checking import compare

geometry = {"dist": 0.05, "poni1": 0.006, "poni2": 0.007, "rot1": 0.02, "wavelength": 0.7e-10, "detector": "Detector"}
integrator = pyFAI.load(geometry | {"detector_config": {"pixel1": 1e-4, "pixel2": 1e-4, "max_shape": (128, 144)}})
rng = np.random.default_rng(0)
rings = 200 + 150 * np.cos(2 * integrator.center_array(unit="q_nm^-1"))
frame = rng.poisson(rings).astype(np.float32)
frame[rng.random(frame.shape) < 0.002] = 50_000

for name, compute in {
    "cake": lambda how: integrator.integrate2d(frame, 40, 12, method=("full", "csr", how), polarization_factor=0.9),
    "clipped": lambda how: integrator.sigma_clip(frame, npt=40, method=("no", "csr", how), error_model="azimuthal"),
}.items():
    compare(name, compute("opencl").intensity, compute("cython").intensity, 1e-3)
