"""Drivers that hang, dawdle, or copy the memory that they are asked to pin. support/faulty_driver.cpp plays them."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from jobs import Desk, assert_same, assert_says
from nodes import BUILD, PATIENCE, SANITIZED, Nodes, children, wait_until
from splitting import names

pytestmark = pytest.mark.skipif(SANITIZED, reason="a preloaded driver would come before the sanitizer")

# With a loop, a dispatch is watched by itself.
KERNEL = "kernel void bump(global int* x) { for (int i = get_global_id(0); i < 100000; i += 64) x[i] += 1; }"
VALUES = np.arange(100_000, dtype=np.int32)
GRID = 64  # Too small to be split.
FOREVER = 10_000


class Pair:
    """The workers "sick" and "well". Of two alike, jobs prefer the first by name."""

    def __init__(self, nodes):
        self.sick = nodes("sick").init()
        self.delay = self.sick.folder / "delay"
        self.sick.environment |= {"LD_PRELOAD": str(BUILD / "tests/faulty_driver.so"), "FAULTY_DELAY": str(self.delay)}
        self.well = nodes("well").join(self.sick.start(), "worker").start()
        user = nodes("user").join(self.sick)
        self.desk = Desk(user, user.folder)
        (self.desk / "bump.cl").write_text(KERNEL)
        np.save(self.desk / "x.npy", VALUES)
        self.allow(self.sick)

    def allow(self, worker):
        worker.clpool("allow", self.desk / "bump.cl")

    def start(self, fault, *words):
        """Starts a job while only the sick worker can take it, and waits for the fault to strike."""
        self.delay.symlink_to(fault)
        process = self.desk.spawn(*words, "--global", GRID, "--timeout", 5)
        wait_until(lambda: "delaying" in self.sick.log() or process.poll() is not None, "the fault")
        return process

    def run(self, fault):
        process = self.start(fault, "run", "bump", "x=x.npy", "--out", "x=out.npy")
        self.allow(self.well)
        return process

    def stop_executors(self):
        for pid in children(self.sick.daemon.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)

    def finish(self, process):
        """What the job said. It must have given the right result."""
        messages = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 0, messages
        assert_same(self.desk.load("out.npy"), VALUES + 1)
        return messages


def moves_from(fault):
    def case(pair):
        messages = pair.finish(pair.run(fault))
        assert messages.count("was stuck") == 1 and "Ran on well" in messages, messages

    return case


def fails_alone_in(function):
    """The job has chosen its workers before the other comes."""

    def case(pair):
        process = pair.run(f"{function} sleep {FOREVER}")
        assert_says(process.communicate(timeout=PATIENCE)[1], "was stuck", "done nothing")
        assert process.returncode == 1

    return case


def endless_build(pair):
    pair.allow(pair.well)
    job = "run", "bump", "--global", GRID, "x=x.npy", "--out", "x=out.npy", "--json"
    pair.delay.symlink_to(f"clBuildProgram spin {FOREVER}")
    assert names(pair.desk.clpool(*job).stdout) == ["well"]
    assert "delaying" in pair.sick.log()
    assert_same(pair.desk.load("out.npy"), VALUES + 1)


def stopped_process(pair):
    process = pair.run(f"clEnqueueWriteBuffer sleep {FOREVER}")
    pair.stop_executors()
    assert_says(pair.finish(process), "was stuck", "stopped")
    # Its spare executor is stopped too, and is passed over.
    pair.delay.unlink()
    assert_same(pair.desk.run("bump", GRID, "x", "--on", "sick", x=VALUES), VALUES + 1)


def stopped_in_a_dispatch(pair):
    """The deadline comes first, but the kernel is not to blame."""
    (pair.desk / "endless.cl").write_text("kernel void endless(global volatile int* x) { while (x[0] == 0) x[1]++; }")
    pair.sick.clpool("allow", pair.desk / "endless.cl")
    process = pair.desk.spawn("run", "endless", "--global", 1, "x=zeros:2", "--timeout", 4)
    wait_until(lambda: any(job["memory"] for one in pair.sick.status()["sick"]["devices"] for job in one["jobs"]))
    time.sleep(1)
    pair.stop_executors()
    assert "was stuck" in process.communicate(timeout=PATIENCE)[1]


def batch(pair):
    (pair.desk / "in").mkdir()
    for i in range(6):
        np.save(pair.desk / f"in/{i}.npy", VALUES + i)
    words = "map", "bump", "--each", "x=in/*.npy", "--out", "x=out/{stem}.npy"
    process = pair.start(f"clEnqueueWriteBuffer sleep {FOREVER}", *words)
    pair.allow(pair.well)
    messages = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, messages
    for i in range(6):
        assert_same(pair.desk.load(f"out/{i}.npy"), VALUES + i + 1)


def slow_build(pair):
    process = pair.run("clBuildProgram sleep 20")
    pair.delay.unlink()
    assert "stuck" not in pair.finish(process)


def slow_link(pair):
    """A client that is stopped in mid-upload sends nothing for longer than a driver may do nothing."""
    np.save(pair.desk / "large.npy", np.resize(VALUES, 32 << 20))
    process = pair.start("clEnqueueWriteBuffer sleep 3", "run", "bump", "x=large.npy")
    process.send_signal(signal.SIGSTOP)
    pair.delay.unlink()
    time.sleep(22)
    process.send_signal(signal.SIGCONT)
    messages = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0 and "stuck" not in pair.sick.log(), messages


CASES = {
    "allocation": moves_from(f"clCreateBuffer sleep {FOREVER}"),
    "upload": moves_from(f"clEnqueueWriteBuffer sleep {FOREVER}"),
    "download": moves_from(f"clEnqueueReadBuffer sleep {FOREVER}"),
    "start": fails_alone_in("clCreateContext"),
    "build": fails_alone_in("clBuildProgram"),
    "endless build": endless_build,
    "stopped": stopped_process,
    "stopped in a dispatch": stopped_in_a_dispatch,
    "batch": batch,
    "slow build": slow_build,
    "slow link": slow_link,
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The cases mostly wait, so they do it side by side."""

    def run(case, folder):
        with Nodes(folder) as nodes:
            case(Pair(nodes))

    with ThreadPoolExecutor(len(CASES)) as threads:
        yield {name: threads.submit(run, case, tmp_path_factory.mktemp("stuck")) for name, case in CASES.items()}


@pytest.mark.parametrize("case", CASES)
def test_a_stuck_executor_is_ended_and_a_slow_one_is_not(outcomes, case):
    outcomes[case].result()


@pytest.mark.parametrize("least_copied", [0, 1 << 20], ids=["always", "only when large"])
def test_a_driver_that_copies_pinned_memory_loses_no_bytes(nodes, least_copied):
    """Each session starts an executor, and sends at once: the first from the client, the second from the cache."""
    worker = nodes("big").init().configure("[limits]\nexecutor_idle_seconds = 0\n")
    worker.environment |= {"LD_PRELOAD": str(BUILD / "tests/faulty_driver.so"), "FAULTY_COPIES": str(least_copied)}
    client = nodes("laptop").join(worker.start())
    lines = client.spawn("immutable", program=BUILD / "tests/data_client").communicate(timeout=PATIENCE)[0].splitlines()
    assert [line.split(", ")[1] for line in lines[:2]] == ["right 1"] * 2, lines
    assert "writing back" in worker.log()
