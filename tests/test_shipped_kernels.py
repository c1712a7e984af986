"""Each shipped kernel against NumPy, at sizes that no group size divides."""

import numpy as np
import pytest
from jobs import assert_same, jacobi


@pytest.fixture
def random():
    return np.random.default_rng(1)


def test_saxpy(desk, random):
    x, y = random.random((2, 100_003), np.float32)
    np.testing.assert_allclose(desk.run("saxpy", len(x), "out", x=x, y=y, a=2.5), 2.5 * x + y, rtol=1e-6)


def test_jacobi(desk, random):
    plate = random.random((67, 67), np.float32)
    assert_same(desk.run("jacobi", "67,67", "dst", src=plate, n=67), jacobi(plate))


@pytest.mark.parametrize(
    ("m", "n", "k", "flags"), [(48, 64, 32, ()), (37, 53, 41, ()), (3, 128, 9, ("--local", "128,1"))]
)
def test_matmul(desk, random, m, n, k, flags):
    a = random.integers(-9, 9, (m, k)).astype(np.float32)
    b = random.integers(-9, 9, (k, n)).astype(np.float32)
    assert_same(desk.run("matmul", f"{n},{m}", "c", *flags, a=a, b=b, m=m, n=n, k=k), a @ b)


@pytest.mark.parametrize("groups", [1, 7])
def test_reduce_sum(desk, random, groups):
    x = random.random(1_000_003, np.float32)
    sums = desk.run("reduce_sum", 256 * groups, "sums", x=x, sums=f"zeros:{groups}", n=len(x))
    assert sums.sum(dtype=np.float64) == pytest.approx(x.sum(dtype=np.float64), rel=1e-6)


def test_histogram(desk, random):
    x = random.integers(0, 256, 100_003, np.uint8)
    counts = desk.run("histogram", 1000, "counts", x=x, counts="zeros:256", n=len(x))
    assert_same(counts, np.bincount(x).astype(np.uint32))


def test_blur(desk, random):
    image = random.integers(0, 256, (23, 31, 4), np.uint8)
    expected = np.empty_like(image)
    for y, x in np.ndindex(23, 31):
        window = image[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
        expected[y, x] = np.floor(window.mean(axis=(0, 1)) + 0.5)
    assert_same(desk.run("blur", "@src", "dst", src=image, radius=2), expected)


def test_nbody(desk, random):
    bodies = random.random((101, 4), np.float32)
    velocities = random.random((101, 3), np.float32)
    arguments = {"bodies": bodies, "velocities": velocities, "n": 101, "dt": 0.01, "softening": 0.1}
    moved = desk.run("nbody", 101, "next", "--out", "velocities=faster.npy", **arguments)

    apart = bodies[None, :, :3].astype(float) - bodies[:, None, :3]
    pull = bodies[None, :, 3] / ((apart**2).sum(axis=2) + 0.01) ** 1.5
    faster = velocities + 0.01 * (apart * pull[..., None]).sum(axis=1)
    np.testing.assert_allclose(desk.load("faster.npy"), faster, atol=1e-5)
    np.testing.assert_allclose(moved, np.c_[bodies[:, :3] + 0.01 * faster, bodies[:, 3]], atol=1e-5)


def test_mandelbrot(desk):
    image = desk.run("mandelbrot", "101,75", "image", center="-0.5,0.1", span=3, iterations=30)

    y, x = np.indices((75, 101))
    c = -0.5 + 0.1j + ((x - 50) - 1j * (y - 37)) * 3 / 101
    z, steps = np.zeros_like(c), np.zeros(c.shape)
    for _ in range(30):
        near = abs(z) <= 16
        z[near] = z[near] ** 2 + c[near]
        steps += near
    escape = np.maximum(steps + 2 - np.log2(np.log2(np.maximum(abs(z), 2) ** 2)), 0)
    color = 0.5 + 0.5 * np.cos(0.9 * np.sqrt(escape)[..., None] + [1.6, 2.2, 2.8])
    expected = 255 * np.dstack([np.where(steps[..., None] < 30, color, 0), np.ones(c.shape)])
    # Single precision tips a few points on the set's edge the other way.
    assert (abs(image - expected) <= 1).all(axis=2).mean() > 0.995
