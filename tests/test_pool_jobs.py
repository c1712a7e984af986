"""Jobs in a pool: where they go, who may send them, and what ends them."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from nodes import children, parent_of, wait_until

ENDLESS = "kernel void endless(volatile global int* flag) { while (flag[0] == 0) {} }"
RANDOM = np.random.default_rng(1)


def run(node, kernel, grid, out, *words, **arguments):
    """The array that `clpool run` leaves in the buffer `out`."""
    for name, value in arguments.items():
        if isinstance(value, np.ndarray):
            np.save(node.folder / f"{name}.npy", value)
            arguments[name] = f"{name}.npy"
    values = [f"{name}={value}" for name, value in arguments.items()]
    node.clpool("run", kernel, "--global", grid, *values, "--out", f"{out}=result.npy", *words)
    return np.load(node.folder / "result.npy")


def allow(node, text):
    (node.folder / "mine.cl").write_text(text)
    node.clpool("allow", "mine.cl")


def marker(value):
    return f"kernel void mark(global int* out) {{ out[get_global_id(0)] = {value}; }}"


def mark(node, *words):
    return run(node, "mark", 1, "out", *words)[0]


def mark_refusal(node, *words):
    return node.refused("run", "mark", "--global", 1, "--out", "out=refused.npy", *words)


def test_two_machines_run_the_shipped_kernels(lan, nodes):
    big, laptop = nodes("big", lan.add_host()), nodes("laptop", lan.add_host())
    big.clpool("init", "--name", "big")
    big.clpool("allow", "--builtin")
    big.start("192.0.2.1:7461")
    laptop.clpool("join", "--name", "laptop", "-", input=big.clpool("invite").stdout)
    assert "online at 192.0.2.1:7461" in laptop.clpool().stdout

    x, y = RANDOM.random((2, 1_000_000), np.float32)
    np.testing.assert_allclose(run(laptop, "saxpy", x.size, "out", x=x, y=y, a=2.5), 2.5 * x + y, rtol=1e-6)
    assert laptop.namespace.bytes_sent() > x.nbytes + y.nbytes

    a, b = RANDOM.random((48, 70), np.float32), RANDOM.random((70, 32), np.float32)
    np.testing.assert_allclose(run(laptop, "matmul", "32,48", "c", a=a, b=b, m=48, n=32, k=70), a @ b, rtol=1e-5)

    total = run(laptop, "reduce_sum", 256, "sums", x=x, sums="zeros:1", n=x.size)
    np.testing.assert_allclose(total, [x.sum(dtype=np.float64)], rtol=1e-4)

    values = RANDOM.integers(0, 256, 100_000, np.uint8)
    counts = run(laptop, "histogram", 1024, "counts", x=values, counts="zeros:256", n=values.size)
    np.testing.assert_array_equal(counts, np.bincount(values, minlength=256))

    plate = RANDOM.random((50, 50), np.float32)
    expected = plate.copy()
    expected[1:-1, 1:-1] = (plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]) / 4
    np.testing.assert_allclose(run(laptop, "jacobi", "50,50", "dst", src=plate, n=50), expected, rtol=1e-6)


def test_a_job_goes_where_its_kernel_is_allowed(nodes):
    big = nodes("big").init().start()
    laptop = nodes("laptop").join(big)
    small = nodes("small").join(big, "worker").start()
    wait_until(lambda: small.record_ids() == big.record_ids())
    message = mark_refusal(laptop)
    assert "big:0" in message and "small:0" in message and "clpool allow" in message

    allow(small, marker(2))
    assert mark(laptop) == 2
    assert "clpool allow" in mark_refusal(laptop, "--on", "big")
    assert 'did you mean "small"' in mark_refusal(laptop, "--on", "smal")
    assert "no device fits" in mark_refusal(laptop, "--on", "small:99")
    assert "lacks the user role" in mark_refusal(small)

    allow(big, marker(1))
    assert "two different kernels" in mark_refusal(laptop)
    assert (mark(laptop, "--on", "big"), mark(laptop, "--on", "small:0")) == (1, 2)

    small.daemon.send_signal(signal.SIGSTOP)
    assert mark(laptop) == 1
    small.daemon.send_signal(signal.SIGCONT)

    # The laptop still believes that small is a worker.
    big.clpool("role", "small", "user")
    assert "small lacks the worker role" in mark_refusal(laptop, "--on", "small")
    big.stop()
    assert "no worker can be reached" in laptop.refused("run", "saxpy", "--global", 1)


@pytest.mark.parametrize("change", [["evict", "laptop"], ["role", "laptop", "worker"], ["evict", "small"]])
def test_a_running_job_shows_in_status_and_ends_with_its_rights(nodes, change):
    big = nodes("big").configure("devices = []\n").init().start()
    small = nodes("small").join(big, "worker").start()
    allow(small, ENDLESS)
    laptop = nodes("laptop").join(big)
    wait_until(lambda: laptop.status()["small"]["online"])
    job = laptop.spawn("run", "endless", "--global", 1, "flag=zeros:1000000", "--on", "small:0")

    def busy_device():
        device = big.status()["small"]["devices"][0]
        return device["load"] == 1 and device["memory_used"] >= 4_000_000 and device

    assert [(one["user"], one["running"]) for one in wait_until(busy_device)["jobs"]] == [("laptop", True)]
    assert "job of laptop: running" in big.clpool().stdout
    big.clpool(*change)
    assert "evicted" in job.communicate(timeout=120)[1] and job.returncode == 1
    laptop.refused("run", "endless", "--global", 1, "flag=zeros:1")


def test_the_private_daemon_has_no_address_and_ends_with_its_client(nodes):
    alone = nodes("alone")
    (alone.folder / "endless.cl").write_text(ENDLESS)
    job = alone.spawn("run", "endless.cl", "--global", 1, "flag=zeros:1")
    (daemon,) = wait_until(lambda: children(job.pid))

    def sockets():
        paths = (os.path.realpath(fd) for fd in Path(f"/proc/{daemon}/fd").iterdir())
        return {path.split("[")[1].rstrip("]") for path in paths if "socket:[" in path}

    # Its channel, the client's connection and an executor's channel.
    wait_until(lambda: len(sockets()) >= 3)
    tcp = [line.split()[9] for name in ("tcp", "tcp6") for line in Path(f"/proc/net/{name}").read_text().splitlines()]
    named = [words[6] for words in map(str.split, Path("/proc/net/unix").read_text().splitlines()) if len(words) > 7]
    assert not sockets() & {*tcp, *named}

    family = [daemon, *children(daemon)]
    job.kill()
    wait_until(lambda: all(parent_of(pid) is None for pid in family), "the private daemon's end")
    assert not (alone.home / "node.key").exists()
