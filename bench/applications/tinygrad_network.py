"""tinygrad takes a batch through residual blocks, whose weights are the same at every start."""

from typing import Any

import numpy as np
from tinygrad import Device, Tensor, TinyJit
from workload import Camera, Workload, measure, require, require_close

BLOCKS = 6
BATCH = 96


class Network(Workload):
    def __init__(self, scale: float) -> None:
        width = max(64, round(16 * scale**0.5) * 64)
        rng = np.random.default_rng(0)

        def layer(inputs: int, outputs: int) -> Any:
            return rng.standard_normal((inputs, outputs), np.float32) / np.float32(inputs**0.5)

        self.blocks = [(layer(width, 4 * width), layer(4 * width, width)) for _ in range(BLOCKS)]
        self.camera = Camera(list(rng.standard_normal((16, BATCH, width), np.float32).view(np.uint32)))

    def open(self) -> None:
        blocks = [[Tensor(weights, device="CL").realize() for weights in block] for block in self.blocks]

        def infer(x: Any) -> Any:
            for up, down in blocks:
                x = x + (x.layernorm() @ up).relu() @ down
            return x.realize()

        self.infer = TinyJit(infer)

    def step(self) -> None:
        self.batch = self.camera.take().view(np.float32)
        self.output = self.infer(Tensor(self.batch, device="CL").realize())
        self.result = self.output.numpy()

    def check(self) -> None:
        require(self.output.device == "CL", f"tinygrad ran on {self.output.device}")
        x = self.batch
        for up, down in self.blocks:
            normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
            x = x + np.maximum(normal @ up, 0) @ down
        require_close(self.result, x, 1e-3)

    def device(self) -> str:
        return str(Device["CL"].device_name)


measure(Network)
