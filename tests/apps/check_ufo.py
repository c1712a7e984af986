"""UFO reconstructs a slice from its projections, by filtered back projection. NumPy does the same."""

import numpy as np
from checking import compare, run

SIZE, ANGLES = 128, 180
# The centre, radius and density of each disc.
DISCS = [(0, 0, 50, 1), (18, -10, 14, 1), (-20, 15, 9, -0.5)]
angle = np.arange(ANGLES)[:, None] * np.pi / ANGLES
place = np.arange(SIZE) - SIZE / 2 + 0.5
sinogram = np.zeros((ANGLES, SIZE))
for x, y, radius, density in DISCS:
    sinogram += 2 * density * np.sqrt(np.maximum(radius**2 - (place - x * np.cos(angle) - y * np.sin(angle)) ** 2, 0))
np.float32(sinogram).tofile("sinogram.raw")

steps = [
    f"read path=sinogram.raw raw-width={SIZE} raw-height={ANGLES} raw-bitdepth=32",
    "fft dimensions=1",
    f"filter scale={SIZE}",
    "ifft dimensions=1",
    # The default mode needs images of the order CL_INTENSITY, which PoCL lacks.
    "backproject mode=nearest",
    "write filename=slice.raw",
]
run("ufo-launch", "--quieter", *" ! ".join(steps).split(), UFO_DEVICE_TYPE="gpu,acc,cpu")

y, x = np.meshgrid(place, place, indexing="ij")
inside = np.hypot(x, y) < SIZE / 2 - 2
lag = np.fft.fftfreq(SIZE, 1 / SIZE)
ram_lak = np.r_[0.25, -(lag[1:] % 2) / (np.pi * lag[1:]) ** 2]
filtered = np.fft.irfft(np.fft.rfft(sinogram) * np.fft.rfft(ram_lak))
hit = np.int32(SIZE / 2 + x[inside] * np.cos(angle) + y[inside] * np.sin(angle))
want = np.take_along_axis(filtered, hit, axis=1).sum(axis=0) * np.pi / ANGLES
compare("slice", np.fromfile("slice.raw", np.float32).reshape(SIZE, SIZE)[inside], want, 1e-3, np.mean)
