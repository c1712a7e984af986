"""A pool of three workers, and jobs whose results NumPy can tell however long they compute."""

import json
from pathlib import Path

import numpy as np
from jobs import Desk

KERNELS = Path(__file__).with_name("split.cl")
ITEMS = 1 << 16


def add_worker(nodes, name, admin=None, namespace=None, config=""):
    node = nodes(name, namespace)
    node.join(admin, "worker") if admin else node.init()
    node.configure(config).start().clpool("allow", "--builtin", KERNELS, "--partition", "own=1")
    return node


def make_pool(nodes, lan=None, config=""):
    """The workers by name, and a desk for a user."""
    host = lan.add_host if lan else lambda: None
    workers = {"a": add_worker(nodes, "a", None, host(), config)}
    workers.update({name: add_worker(nodes, name, workers["a"], host(), config) for name in "bc"})
    user = nodes("user", host()).join(workers["a"])
    return workers, Desk(user, user.folder)


def step_on(values, rounds):
    """What the kernels' loop gives, by squaring its affine map."""
    factor, addend = 1664525, 1013904223
    while rounds:
        if rounds % 2:
            values = values * np.uint32(factor) + np.uint32(addend)
        factor, addend, rounds = factor * factor % 2**32, (factor + 1) * addend % 2**32, rounds // 2
    return values


def ripple(values, rounds, steps):
    for _ in range(steps):
        padded = np.pad(values, 1)
        values = step_on(padded[:-2] + np.uint32(3) * values + padded[2:], rounds)
    return values


class LongJobs:
    """Each method gives the words of a `clpool run` that keeps one device busy for about so long, and its result."""

    def __init__(self, desk):
        self.desk = desk
        self.start = np.random.default_rng(5).integers(0, 2**32, ITEMS, dtype=np.uint32)
        np.save(desk / "start.npy", self.start)
        self.rounds_a_second = 10_000
        for _ in range(2):
            words, _ = self.in_place(0.1)
            seconds = desk.report(*words, "--on", "a", "--timed")["device_seconds"]
            self.rounds_a_second = min(self.rounds_a_second * 0.1 / seconds, 1e9)

    def in_place(self, seconds, kernel="churn"):
        rounds = min(max(int(seconds * self.rounds_a_second), 1), 2**32 - 1)
        words = ["run", kernel, "--global", ITEMS, "x=start.npy", f"rounds={rounds}", "--out", "x=end.npy"]
        return words, step_on(self.start, rounds)

    def stepped(self, seconds, steps=60):
        rounds = max(int(seconds * self.rounds_a_second / steps), 1)
        (self.desk / "ripple.toml").write_text(f"""
            buffers = {{ x = "start.npy", y = "zeros:{ITEMS}" }}
            outputs = {{ x = "end.npy" }}
            [[steps]]
            kernel = "ripple"
            global = [{ITEMS}]
            args = {{ src = "x", dst = "y", rounds = {rounds} }}
            repeat = {steps}
            swap = ["x", "y"]
        """)
        return ["run", "ripple.toml"], ripple(self.start, rounds, steps)


def names(report):
    return sorted(worker["name"] for worker in (json.loads(report) if isinstance(report, str) else report)["workers"])
