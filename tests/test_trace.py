"""`--trace`, for exec, run and map."""

import json
import os
import re
import shlex
import signal
import sys
from collections import defaultdict

import numpy as np
import pytest
from jobs import assert_says
from nodes import PATIENCE, Nodes, parent_of, wait_until

# A program that needs only the loader. `gather` takes its index from memory, so it keeps a check.
PROGRAM = r'''
import ctypes as c, os, signal, sys
cl, P, SIZE = c.CDLL("libOpenCL.so.1"), c.c_void_p, c.c_size_t
SOURCE = b"""kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }
kernel void gather(global int* x) { x[get_global_id(0)] = x[x[0]]; }"""

def make(name, *arguments):
    getattr(cl, name).restype = P
    return P(getattr(cl, name)(*arguments, None))

def work(reads):
    platform, device, host = P(), P(), (c.c_int * 1024)()
    cl.clGetPlatformIDs(1, c.byref(platform), None)
    cl.clGetDeviceIDs(platform, SIZE(0xFFFFFFFF), 1, c.byref(device), None)
    context = make("clCreateContext", None, 1, c.byref(device), None, None)
    queue = make("clCreateCommandQueue", context, device, SIZE(0))
    program = make("clCreateProgramWithSource", context, 1, c.byref(c.c_char_p(SOURCE)), None)
    assert cl.clBuildProgram(program, 0, None, None, None, None) == 0
    buffer = make("clCreateBuffer", context, SIZE(1), SIZE(4096), None)
    kernels = [make("clCreateKernel", program, name) for name in (b"twice", b"twice", b"gather")]
    for _ in range(reads):
        cl.clEnqueueWriteBuffer(queue, buffer, 0, SIZE(0), SIZE(4096), host, 0, None, None)
        for kernel in kernels:
            cl.clSetKernelArg(kernel, 0, SIZE(8), c.byref(buffer))
            cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, c.byref(SIZE(1024)), None, 0, None, None)
        assert cl.clEnqueueReadBuffer(queue, buffer, 1, SIZE(0), SIZE(2048), host, 0, None, None) == 0
    return queue
'''


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("trace")) as nodes:
        big = nodes("big").init().start()
        big.clpool("allow", "--from-authors")
        yield nodes("laptop").join(big, "author")


class Trace:
    def __init__(self, path, summary):
        self.summary = summary
        self.events = json.loads(path.read_bytes().decode())["traceEvents"]
        self.slices = [event for event in self.events if event["ph"] == "X"]
        self.require_nested()

    def require_nested(self):
        """Perfetto drops a slice that overlaps another only in part."""
        open_ends = defaultdict(list)
        for event in sorted(self.slices, key=lambda event: (event["ts"], -event["dur"])):
            begin, end = span(event)
            ends = open_ends[event["pid"], event["tid"]]
            while ends and ends[-1] <= begin:
                ends.pop()
            assert begin <= end and (not ends or end <= ends[-1]), event
            ends.append(end)

    def find(self, category, name=None):
        return [event for event in self.slices if event["cat"] == category and name in (None, event["name"])]

    def rows(self, title):
        """The counts in a table of the summary, by the rest of their lines."""
        table = re.search(rf"^{title}.*\n((?: .*\n)*)", self.summary, re.MULTILINE)[1]
        return {name: int(count) for count, name in re.findall(r"^ +[\d.]+ m?s +(\d+)  (.*)", table, re.MULTILINE)}


def span(event):
    """In whole nanoseconds."""
    begin = round(event["ts"] * 1000)
    return begin, begin + round(event["dur"] * 1000)


def traced(author, folder, *command, status=0):
    (folder / "tmp").mkdir()
    environment = {**author.environment, "TMPDIR": str(folder / "tmp")}
    words = ["exec", "--publish", "--trace", folder / "trace.json", "--", *command]
    said = author.clpool(*words, status=status, env=environment).stderr
    assert list((folder / "tmp").iterdir()) == []
    return Trace(folder / "trace.json", said)


def python(script):
    return sys.executable, "-c", PROGRAM + script


def test_exec_shows_calls_round_trips_bytes_builds_and_kernels(author, tmp_path):
    trace = traced(author, tmp_path, *python("work(20)"))
    assert len(trace.find("call", "clEnqueueNDRangeKernel")) == 60
    # On a busy machine an answer can come before its caller has begun to wait.
    assert 10 <= trace.rows("Round trips")["clEnqueueReadBuffer, for results"] <= 20
    assert trace.rows("Round trips")["clBuildProgram, for a build"] == 1
    assert trace.rows("Builds") == {"twice, gather": 1}
    assert trace.rows("Commands on the device") == {"twice": 40, "gather": 20, "[write]": 20, "[read]": 20}
    assert trace.rows("Dispatches with bounds checks: 20 of 60") == {"gather: not proved in bounds: x at line 2": 20}
    assert re.search(r"Sent: 8\d\.\d KiB, for 80.0 KiB of writes\nReceived: 4\d\.\d KiB, for 40.0 KiB", trace.summary)
    assert [event for event in trace.events if event["ph"] == "C"][-1]["args"] == {"sent": 81920, "received": 40960}
    assert {"checked because" in event["args"] for event in trace.find("kernel", "twice")} == {False}

    # The device's clock is put on the host's: each kernel runs after its call, and before the read that follows ends.
    calls, reads = trace.find("call", "clEnqueueNDRangeKernel"), trace.find("call", "clEnqueueReadBuffer")
    for index, (call, kernel) in enumerate(zip(calls, trace.find("kernel"), strict=True)):
        assert span(call)[0] <= span(kernel)[0] < span(kernel)[1] <= span(reads[index // 3])[1]
        assert kernel["args"]["global"] == "1024"


@pytest.mark.parametrize(("ending", "status"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_program_that_ends_abruptly_keeps_its_trace_and_status(author, tmp_path, ending, status):
    trace = traced(author, tmp_path, *python(f"work(3); {ending}"), status=status)
    assert len(trace.find("call", "clEnqueueReadBuffer")) == len(trace.find("kernel", "gather")) == 3


def test_every_process_is_traced_once(author, tmp_path):
    forks = shlex.join(python("work(1)\nif child := os.fork(): os.waitpid(child, 0)\nelse: work(2)"))
    trace = traced(author, tmp_path, "sh", "-c", f"cd /; {forks} & {shlex.join(python('work(4)'))}; wait")
    reads = defaultdict(int)
    for event in trace.find("call", "clEnqueueReadBuffer"):
        assert event["tid"] == event["pid"]
        reads[event["pid"]] += 1
    assert sorted(reads.values()) == [1, 2, 4]
    assert trace.rows("Commands on the device")["gather"] == 7


def test_a_long_trace_is_whole_and_is_collected_as_it_grows(author, tmp_path):
    calls = 400_000
    script = f"""
import time
queue = work(1)
for _ in range({calls}): cl.clFlush(queue)
while len(os.listdir(os.environ["CLPOOL_TRACE_SPOOL"])) > 1: time.sleep(0.02)
"""
    assert len(traced(author, tmp_path, *python(script)).find("call", "clFlush")) == calls


def test_a_name_stays_text(author, tmp_path):
    # The process takes its name from its first word.
    name = b'"}\\\x1b[2J\n\xff'
    run = f"import os; os.execve({sys.executable!r}, [{name!r}, '-c', {PROGRAM + 'work(1)'!r}], os.environ)"
    trace = traced(author, tmp_path, sys.executable, "-c", run)
    names = [event["args"]["name"] for event in trace.events if event["name"] == "process_name"]
    assert '"}\\\\x1b[2J\\x0a\ufffd' in names and "\x1b" not in trace.summary


def test_a_signal_reaches_the_program_and_a_kill_ends_it(author, tmp_path):
    words = ["exec", "--publish", "--trace", tmp_path / "trace.json", "--"]
    waits = python("work(2); print(os.getpid(), flush=True); signal.pause()")
    for number in (signal.SIGTERM, signal.SIGKILL):
        command = author.spawn(*words, *waits, env={**author.environment, "TMPDIR": str(tmp_path)})
        program = int(command.stdout.readline())
        command.send_signal(number)
        assert command.wait(PATIENCE) == -number
        wait_until(lambda program=program: parent_of(program) is None, "the program's end")
    assert len(Trace(tmp_path / "trace.json", "").find("kernel")) == 6


def test_a_program_goes_on_when_its_trace_cannot(author, tmp_path):
    trace = traced(author, tmp_path, *python("os.environ['CLPOOL_TRACE_SPOOL'] += '/absent'; work(1)"))
    assert trace.summary.count("ends here: cannot write") == 1 and trace.slices == []


@pytest.mark.parametrize("file", ["absent/trace.json", "."])
def test_nothing_runs_if_the_file_cannot_be_written(author, tmp_path, file):
    assert "cannot write" in author.refused("exec", "--trace", file, "--", "touch", "ran", cwd=tmp_path)
    assert os.listdir(tmp_path) == []


def test_run(desk):
    x = np.random.default_rng(0).random(300_000, np.float32)
    words = ["run", "saxpy", "--global", x.size, "--out", "out=out.npy", "--trace", "trace.json", "--json"]
    done = desk.clpool(*words, x=x, y=-x, a=3)
    trace, report = Trace(desk / "trace.json", done.stderr), json.loads(done.stdout)
    np.testing.assert_allclose(desk.load("out.npy"), 2 * x, rtol=1e-6)
    totals = [event for event in trace.events if event["ph"] == "C"][-1]["args"]
    assert totals == {"sent": report["bytes_sent"], "received": report["bytes_received"]}
    assert len(trace.find("kernel", "saxpy")) == 1
    assert_says(
        trace.summary, "for 2.3 MiB of writes", "for 1.1 MiB of reads", "bounds checks: 0 of 1", "for a session"
    )


@pytest.mark.parametrize("file", ["x.npy", "out.npy"])
def test_a_trace_does_not_replace_a_file_of_the_job(desk, file):
    x = np.ones(4, np.float32)
    np.save(desk / "x.npy", x)
    words = ["run", "saxpy", "--global", 4, "x=x.npy", "y=x.npy", "a=0", "--out", "out=out.npy", "--trace", file]
    said = desk.clpool(*words, status=1).stderr
    assert "holds something else" in said
    np.testing.assert_array_equal(desk.load(file), x)


def test_a_failed_run_shows_its_error(desk):
    x = np.ones(4, np.float32)
    said = desk.refused("saxpy", 5, "out", "--trace", "trace.json", x=x, y=x, a=1)
    trace = Trace(desk / "trace.json", said)
    assert any('"x"' in event["args"].get("error", "") for event in trace.find("list"))


def test_repeated_steps_count_as_their_kernels(desk):
    (desk / "job.toml").write_text("""
        buffers = { plate = "zeros:16x16", next = "zeros:16x16" }
        outputs = { plate = "plate.npy" }
        [[steps]]
        kernel = "jacobi"
        global = [16, 16]
        args = { src = "plate", dst = "next", n = 16 }
        repeat = 501
        swap = ["plate", "next"]
    """)
    trace = Trace(desk / "trace.json", desk.clpool("run", "job.toml", "--trace", "trace.json").stderr)
    assert trace.rows("Commands on the device")["jacobi"] == 501


def test_map(desk):
    (desk / "rows.csv").write_text("a\n" + "".join(f"{a}\n" for a in range(12)))
    words = ["map", "saxpy", "--global", 8, "--rows", "rows.csv", "--out", "out={index}.npy", "--trace", "trace.json"]
    x = np.arange(8, dtype=np.float32)
    trace = Trace(desk / "trace.json", desk.clpool(*words, x=x, y=x).stderr)
    assert trace.rows("Commands on the device")["saxpy"] == len(trace.find("kernel", "saxpy")) == 12
