"""What the workloads share. Each is a script, NAME.py SCALE SECONDS, that uses the first OpenCL device, and prints its
figures as a last line of JSON. With 0 seconds it stops after its first result."""

import json
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_STEPS = 3


class Workload(ABC):
    @abstractmethod
    def __init__(self, scale: float) -> None:
        """Prepares data, of a size in proportion to the scale, without touching OpenCL."""

    @abstractmethod
    def open(self) -> None:
        """Opens the device, and gives it what stays there."""

    @abstractmethod
    def step(self) -> None:
        """Returns when the step's result is there."""

    @abstractmethod
    def check(self) -> None:
        """Fails unless the last step's result is the CPU's, and the device computed it."""

    @abstractmethod
    def device(self) -> str: ...

    def warm_up(self) -> None:
        for _ in range(WARM_UP_STEPS):
            self.step()

    def run_for(self, seconds: float) -> tuple[float, float]:
        """Returns how many steps it made, and in how many seconds."""
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            self.step()
            steps += 1
        return steps, elapsed


def require(condition: object, problem: str) -> None:
    if not condition:
        raise SystemExit(problem)


def require_close(got: Any, want: Any, tolerance: float) -> None:
    """The difference may be that share of the CPU's result, by their Euclidean norms."""
    error = np.linalg.norm(np.float64(got) - want) / np.linalg.norm(want)
    require(error <= tolerance, f"the result differs from the CPU's by {error:.3g}, where {tolerance:g} is allowed")


class Camera:
    """Gives pictures in turn, and changes their noise a little each time, so that no cache has seen any of them."""

    def __init__(self, pictures: list[Any]) -> None:
        self._pictures = pictures
        self._rng = np.random.default_rng()

    def take(self) -> Any:
        picture = self._pictures.pop(0)
        self._pictures.append(picture)
        # Over 32 samples in each page of 4 KiB, so that no page comes twice.
        samples = picture.reshape(-1)[:: 127 // picture.itemsize]
        samples ^= self._rng.integers(0, 2, samples.size, picture.dtype)
        return picture


def network_bytes() -> int:
    """Both ways, on all interfaces of this network namespace. Loopback shows each byte as sent and as received."""
    total = 0
    for line in Path("/proc/net/dev").read_text().splitlines()[2:]:
        name, counters = line.split(":")
        received, sent = map(int, counters.split()[:9:8])
        total += received if name.strip() == "lo" else received + sent
    return total


def measure(kind: type[Workload]) -> None:
    scale, seconds = map(float, sys.argv[1:])
    workload = kind(scale)
    before, start = network_bytes(), time.perf_counter()
    workload.open()
    workload.step()
    figures = {"first_seconds": time.perf_counter() - start, "first_bytes": network_bytes() - before}
    if seconds > 0:
        workload.warm_up()
        before = network_bytes()
        steps, elapsed = workload.run_for(seconds)
        figures |= {"rate": steps / elapsed, "step_bytes": (network_bytes() - before) / steps}
    workload.check()
    print(json.dumps({"device": workload.device().strip(), **figures}), flush=True)
