"""GEGL, which is GIMP's engine, applies filters with OpenCL and without."""

import re

import numpy as np
from checking import ask_device, compare, picture, run, write_ppm

write_ppm("photo.ppm", picture(96, 128))
# GEGL_USE_OPENCL names the type of device. Without one of that type, it falls back in silence.
on = re.search("CPU|GPU|ACCELERATOR", *ask_device("TYPE"))[0].lower()


def render(filters, opencl):
    run("gegl", "photo.ppm", "-o", "out.npy", "--", *filters.split(), GEGL_USE_OPENCL=opencl)
    return np.load("out.npy")


for filters in [
    "box-blur radius=3 brightness-contrast contrast=1.3",
    "pixelize size-x=5 size-y=7 color-temperature intended-temperature=4500",
    "motion-blur-linear length=6 angle=30 vignette",
]:
    compare(filters, render(filters, on), render(filters, "no"), 1e-3)
