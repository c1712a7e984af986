"""One implicit step of diffusion on a plate, by conjugate gradients. The host needs two sums in every iteration."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from workload import Workload, measure, require_close

ITERATIONS = 40
STIFFNESS = 4
SOURCE = """
kernel void diffuse(global const float* u, global float* out, float stiffness) {
  const int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0), at = y * side + x;
  float around = 0;
  if (x > 0) around += u[at - 1];
  if (x + 1 < side) around += u[at + 1];
  if (y > 0) around += u[at - side];
  if (y + 1 < side) around += u[at + side];
  out[at] = u[at] + stiffness * (4 * u[at] - around);
}
"""


class Solver(Workload):
    def __init__(self, scale: float) -> None:
        self.side = max(32, round(32 * scale**0.5) * 32)
        self.heat = np.random.default_rng(0).standard_normal(self.side**2, np.float32)

    def open(self) -> None:
        self.queue = cl.CommandQueue(cl.create_some_context(interactive=False))
        self.diffuse = cl.Program(self.queue.context, SOURCE).build().diffuse
        self.wanted = cla.to_device(self.queue, self.heat)

    def step(self) -> None:
        residual = direction = self.wanted
        self.solution, image = cla.zeros_like(residual), cla.empty_like(residual)
        size = cla.dot(residual, residual).get()
        for _ in range(ITERATIONS):
            self.diffuse(self.queue, (self.side, self.side), None, direction.data, image.data, np.float32(STIFFNESS))
            length = size / cla.dot(direction, image).get()
            self.solution = self.solution.mul_add(1, direction, length)
            residual = residual.mul_add(1, image, -length)
            last_size, size = size, cla.dot(residual, residual).get()
            direction = residual.mul_add(1, direction, size / last_size)
        self.queue.finish()

    def check(self) -> None:
        u = np.pad(self.solution.get().reshape(self.side, self.side), 1)
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        require_close(((1 + 4 * STIFFNESS) * u[1:-1, 1:-1] - STIFFNESS * around).ravel(), self.heat, 1e-3)

    def device(self) -> str:
        return str(self.queue.device.name)


measure(Solver)
