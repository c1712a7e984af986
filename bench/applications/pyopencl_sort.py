"""PyOpenCL's radix sort orders records by their keys. Its kernels take their indices from memory."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.algorithm import RadixSort
from workload import Workload, measure, require


class Sort(Workload):
    def __init__(self, scale: float) -> None:
        self.keys = np.random.default_rng(0).integers(0, 1 << 30, round(12e6 * scale), np.uint32)
        self.rows = np.arange(self.keys.size, dtype=np.uint32)

    def open(self) -> None:
        self.queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        self.sort = RadixSort(self.queue.context, "unsigned* keys, unsigned* rows", "keys[i]", ["keys", "rows"])
        self.columns = [cla.to_device(self.queue, column) for column in (self.keys, self.rows)]

    def step(self) -> None:
        self.ordered, done = self.sort(*self.columns, key_bits=30)
        done.wait()

    def check(self) -> None:
        keys, rows = (column.get() for column in self.ordered)
        # The sort is stable, so equal keys keep the order of their rows.
        want = np.sort(np.uint64(self.keys) << np.uint64(32) | self.rows)
        require(np.array_equal(np.uint64(keys) << np.uint64(32) | rows, want), "the order is not the CPU's")

    def device(self) -> str:
        return str(self.queue.device.name)


measure(Sort)
