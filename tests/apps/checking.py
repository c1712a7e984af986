"""What the checks share. Each is a script that works in an empty folder, on the first OpenCL device."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np


def run(*command, input="", **variables):
    """Runs a program with those further environment variables, and prints and returns all that it says."""
    streams = {"input": input, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    print("$", *command)
    done = subprocess.run(list(map(str, command)), env=os.environ | variables, text=True, errors="replace", **streams)
    print(done.stdout)
    done.check_returncode()
    return done.stdout


def ask_device(*queries):
    """For an application whose settings name the device."""
    answers = subprocess.check_output(["clinfo", "--raw", "--device", "0:0"], text=True)
    return [re.search(rf"CL_DEVICE_{query} +(.*)", answers)[1] for query in queries]


def compare(what, got, want, tolerance=0.0, measure=np.max):
    """Requires the largest difference, or another `measure` of them, to be within `tolerance` of the largest value."""
    got, want = (np.asarray(values) * np.float64(1) for values in (got, want))
    assert got.shape == want.shape, f"{what}: the shape is {got.shape}, not {want.shape}"
    assert want.any(), f"{what}: a result of zeros shows nothing"
    error = measure(np.abs(got - want)) / np.abs(want).max()
    print(f"{what}: error {error:.3g}, of {tolerance:.3g} allowed")
    assert error <= tolerance, f"{what} differs from the CPU's result"


def picture(height, width, seed=0):
    """RGB in [0, 1], with gradients, edges and noise."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    waves = np.stack([np.sin(x / rng.uniform(4, 12) + y / rng.uniform(4, 12)) for _ in range(3)], axis=-1)
    squares = (x // 13 + y // 11) % 2
    return 0.3 + 0.2 * waves + 0.3 * squares[..., None] + 0.15 * rng.random((height, width, 3))


def write_ppm(path, pixels):
    height, width, _ = pixels.shape
    Path(path).write_bytes(f"P6\n{width} {height}\n255\n".encode() + np.uint8(pixels * 255).tobytes())
