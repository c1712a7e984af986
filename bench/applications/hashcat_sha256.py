"""hashcat tries words against a SHA-256. Its first result is a short word found; a step is a million tries."""

import hashlib
import json
import math
import subprocess
from pathlib import Path
from typing import Any

from workload import Workload, measure, require

WORD = "quartz"
OPTIONS = """--hash-type=1400 --attack-mode=3 --optimized-kernel-enable --backend-ignore-cuda --backend-ignore-hip
--opencl-device-types=1,2,3 --backend-devices=1 --hwmon-disable --potfile-disable --restore-disable --logfile-disable
--force --status --status-json --outfile-format=2""".split()


class Hashcat(Workload):
    def __init__(self, scale: float) -> None:
        # A CPU's driver would compile the kernel again for each size of group that hashcat tries.
        self.options = OPTIONS if scale >= 1 else [*OPTIONS, "--kernel-threads=8"]
        self.found = Path.home() / "found"

    def attack(self, mask: str, *options: str) -> Any:
        """Returns the last status of the device."""
        command = ["hashcat", *self.options, *options, hashlib.sha256(WORD.encode()).hexdigest(), mask]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        statuses = [line[line.index("{") :] for line in done.stdout.splitlines() if '"devices"' in line]
        require(statuses, done.stdout + done.stderr)
        return json.loads(statuses[-1])["devices"][0]

    def open(self) -> None:
        self.found.unlink(missing_ok=True)

    def step(self) -> None:
        self.status = self.attack("?l?l?l?l" + WORD[4:], f"--outfile={self.found}")

    def warm_up(self) -> None:
        """Each attack tunes itself before it starts its clock."""

    def run_for(self, seconds: float) -> tuple[float, float]:
        seconds = math.ceil(seconds)
        return self.attack("?a" * 8, f"--runtime={seconds}")["speed"] / 1e6 * seconds, seconds

    def check(self) -> None:
        # It has no code for the CPU to fall back to.
        require(self.found.exists() and self.found.read_text().split() == [WORD], "it did not find the word")

    def device(self) -> str:
        return str(self.status["device_name"])


measure(Hashcat)
