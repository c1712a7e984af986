"""Mandelbulber renders a Mandelbulb with OpenCL and on the CPU."""

from pathlib import Path

import numpy as np
from checking import compare, run
from PIL import Image

# Without a palette, one of the kernel's structs has no members.
Path("bulb.fract").write_text("""# Mandelbulber settings file
# version 2.20
# only modified parameters
[main_parameters]
formula_1 2;
mat1_is_defined true;
mat1_use_colors_from_palette false;
""")


def render(name, *options):
    run("mandelbulber2", "--nogui", "--no-cli-color", "--res=96x72", "--format=png", f"--output={name}", *options)
    return np.asarray(Image.open(name).convert("RGB"))


want = render("cpu.png", "bulb.fract")
got = render("opencl.png", "--gpu", "--override=opencl_enabled=1#opencl_device_type=2", "bulb.fract")
# The edge of a fractal is chaotic, and the CPU computes it with doubles.
compare("picture", got, want, 5e-3, np.mean)
