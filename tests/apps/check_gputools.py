"""gputools filters and transforms a volume, and resamples it as a 3D image, against SciPy."""

import gputools
import numpy as np
from checking import compare
from scipy import ndimage

rng = np.random.default_rng(0)
volume = np.float32(ndimage.gaussian_filter(rng.normal(size=(16, 32, 32)), 1.5))
weights = np.float32(rng.random((3, 5, 3)))
inside = np.s_[3:-3, 5:-5, 5:-5]

compare("convolution", gputools.convolve(volume, weights), ndimage.convolve(volume, weights, mode="constant"), 1e-5)
compare("maximum", gputools.max_filter(volume, 5)[inside], ndimage.maximum_filter(volume, 5)[inside])
compare("spectrum", gputools.fft(np.complex64(volume)), np.fft.fftn(volume), 1e-5)
shear = np.array([[1, 0.02, 0, 0.3], [0, 0.95, 0.08, -0.6], [0.05, -0.08, 1, 1.2], [0, 0, 0, 1]])
compare("shear", gputools.affine(volume, shear)[inside], ndimage.affine_transform(volume, shear, order=1)[inside], 1e-2)
