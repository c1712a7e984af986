"""clFFT generates and runs transforms of mixed radix, in two dimensions and of real numbers, against NumPy."""

import numpy as np
import pyopencl as cl
import pyopencl.array
from checking import compare
from gpyfft.fft import FFT

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
rng = np.random.default_rng(0)
signals = np.complex64(rng.normal(size=(8, 120)) + 1j * rng.normal(size=(8, 120)))
sound = np.float32(rng.normal(size=256))

for name, data, axes, want in [
    ("batch", signals, (1,), np.fft.fft(signals)),
    ("plane", signals[:, :32].copy(), (1, 0), np.fft.fft2(signals[:, :32])),
    ("real", sound, (0,), np.fft.rfft(sound)),
]:
    spectrum = cl.array.empty(queue, want.shape, np.complex64)
    transform = FFT(context, queue, cl.array.to_device(queue, data), spectrum, axes=axes)
    cl.wait_for_events(transform.enqueue())
    compare(name, spectrum.get(), want, 1e-5)
