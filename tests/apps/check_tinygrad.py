"""tinygrad trains a small network, and computes attention, against NumPy."""

import numpy as np
from checking import compare
from tinygrad import Tensor

rng = np.random.default_rng(0)


def normal(*shape):
    return np.float32(rng.normal(0, 0.5, shape))


def on_device(*arrays):
    return [Tensor(array, device="CL") for array in arrays]


RATE = 0.5
inputs, targets, first, second = normal(32, 12), normal(32, 4), normal(12, 24), normal(24, 4)
x, y, *weights = on_device(inputs, targets, first, second)
for _ in range(5):
    loss = ((x @ weights[0]).tanh() @ weights[1] - y).square().mean()
    weights = [(old - RATE * slope).realize() for old, slope in zip(weights, loss.gradient(*weights), strict=True)]
    hidden = np.tanh(inputs @ first)
    error = 2 * (hidden @ second - targets) / targets.size
    first, second = first - RATE * inputs.T @ (error @ second.T * (1 - hidden**2)), second - RATE * hidden.T @ error
compare("first layer", weights[0].numpy(), first, 1e-4)
compare("second layer", weights[1].numpy(), second, 1e-4)

query, key, value = normal(3, 2, 4, 16, 8)
scores = np.tril(np.exp(query @ key.swapaxes(-1, -2) / np.sqrt(8)))
got = Tensor.scaled_dot_product_attention(*on_device(query, key, value), is_causal=True).numpy()
compare("attention", got, scores / scores.sum(-1, keepdims=True) @ value, 1e-4)
