"""sasmodels, which is SasView's engine, computes scattering patterns with OpenCL and with its own C code."""

import os

import numpy as np
from checking import compare
from sasmodels import core, direct_model

os.environ["SAS_OPENCL"] = "0:0"
q = np.geomspace(1e-3, 0.3, 100)
plane = [axis.ravel() for axis in np.meshgrid(*[np.linspace(-0.1, 0.1, 16)] * 2)]


def intensity(model, points, parameters, **how):
    return direct_model.call_kernel(core.load_model(model, **how).make_kernel(points), parameters)


for model, points, parameters in [
    ("core_shell_sphere", [q], {"radius": 80, "radius_pd": 0.15, "radius_pd_n": 20, "thickness": 12}),
    ("cylinder", plane, {"radius": 25, "length": 150, "theta": 50, "phi": 20, "theta_pd": 10, "theta_pd_n": 5}),
]:
    got = intensity(model, points, parameters, platform="ocl", dtype="single")
    compare(model, np.log(got), np.log(intensity(model, points, parameters, platform="dll", dtype="double")), 1e-4)
