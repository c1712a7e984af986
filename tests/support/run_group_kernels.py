"""usage: run_group_kernels.py FIRST COUNT   An OpenCL program that runs the generated kernels, and prints JSON."""

import json
import sys

import numpy as np
import pyopencl as cl
from group_kernels import BUFFERS, Kernel

KERNELS_IN_PROGRAM = 10
GUARD = 0xA5A5A5A5
GUARD_WORDS = 256


def outcome(queue, program, kernel, before):
    """Each buffer is a part of a larger one, with `before` guard words in front of it."""
    buffers, scalars = kernel.arguments()
    expected = kernel.expected(buffers, scalars)

    def guarded(values):
        return np.array([GUARD] * before + values + [GUARD] * GUARD_WORDS, np.int64).astype(np.uint32)

    wholes = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=guarded(buffers[name])) for name in BUFFERS]
    parts = [
        whole.get_sub_region(4 * before, 4 * len(buffers[name])) for whole, name in zip(wholes, BUFFERS, strict=True)
    ]
    try:
        cl.Kernel(program, kernel.name)(queue, kernel.grid, kernel.group, *parts, *map(np.uint32, scalars.values()))
    except cl.Error:
        return "refused"
    verdict = "right"
    for whole, name in zip(wholes, BUFFERS, strict=True):
        want = guarded(expected[name])
        got = np.empty_like(want)
        cl.enqueue_copy(queue, got, whole)
        if (got[:before] != GUARD).any() or (got[-GUARD_WORDS:] != GUARD).any():
            return "outside"
        verdict = verdict if (got == want).all() else "wrong"
    return verdict


def main(first, count):
    device = cl.get_platforms()[0].get_devices()[0]
    queue = cl.CommandQueue(cl.Context([device]))
    seeds = {"right": [], "wrong": [], "outside": [], "refused": []}
    for start in range(first, first + count, KERNELS_IN_PROGRAM):
        number = start // KERNELS_IN_PROGRAM
        batch = range(start, min(start + KERNELS_IN_PROGRAM, first + count))
        kernels = {seed: Kernel(seed, wild=number % 2 == 1) for seed in batch}
        program = cl.Program(queue.context, "".join(kernel.text for kernel in kernels.values())).build(cache_dir=False)
        for seed, kernel in kernels.items():
            seeds[outcome(queue, program, kernel, before=GUARD_WORDS if number % 4 < 2 else 0)].append(seed)
    print(json.dumps({"platform": device.platform.name, "device": device.name, **seeds, "right": len(seeds["right"])}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
