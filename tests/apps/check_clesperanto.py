"""clesperanto filters, segments, measures and shifts a stack of cells, against SciPy. Interpolation uses an image."""

import numpy as np
import pyclesperanto as cle
from checking import compare
from scipy import ndimage

rng = np.random.default_rng(0)
z, y, x = np.mgrid[:16, :48, :48]
centres = [(8, row, column) for row in (8, 24, 40) for column in (10, 34)]
cells = sum(np.exp(-((z - k) ** 2 + (y - j) ** 2 + (x - i) ** 2) / rng.uniform(10, 24)) for k, j, i in centres)
stack = np.float32(cells + 0.05 * rng.random(cells.shape))

compare("projection", cle.pull(cle.mean_z_projection(stack)), stack.mean(axis=0), 1e-5)
median = cle.pull(cle.median(stack, radius_x=1, radius_y=1, radius_z=1))
compare("median", median, ndimage.median_filter(stack, 3, mode="nearest"))

labels = cle.pull(cle.connected_component_labeling(cle.greater_constant(stack, scalar=0.5)))
want, _ = ndimage.label(stack > 0.5, np.ones((3, 3, 3)))
compare("volumes", np.sort(np.bincount(labels.ravel())[1:]), np.sort(np.bincount(want.ravel())[1:]))

moved = cle.pull(cle.translate(stack, translate_x=1.25, translate_y=-2.5, translate_z=0.75, interpolate=True))
inside = np.s_[3:-3, 4:-4, 4:-4]
compare("shift", moved[inside], ndimage.shift(stack, (0.75, -2.5, 1.25), order=1)[inside], 1e-2)
