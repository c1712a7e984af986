"""`clpool run` with one kernel: arguments, outputs, traffic, failures and --verify."""

import os
import pty
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from jobs import KERNELS, Desk, assert_same, assert_says, kernel
from nodes import BUILD, PATIENCE, SANITIZED

X = np.arange(1000, dtype=np.float32)
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
needs_oclgrind = pytest.mark.skipif(not OCLGRIND.exists(), reason="Oclgrind is not installed")


def test_the_report_and_what_crosses_the_network(desk):
    words = ("run", "saxpy", "--global", 1000, "--out", "out=out.npy", "--out", "x=x_again.npy")
    report = desk.report(*words, x=X, y="zeros:1000", out=X, a=2)
    assert len(report["digest"]) == 64
    assert [worker["name"] for worker in report["workers"]] == ["big"]
    # Only x goes up, as y is zeros and out is overwritten. Only out comes down, as x cannot change.
    assert (report["bytes_sent"], report["bytes_received"]) == (X.nbytes, X.nbytes)
    assert_same(desk.load("out.npy"), 2 * X)
    assert_same(desk.load("x_again.npy"), X)


def test_a_partly_written_buffer_keeps_its_other_bytes(desk):
    assert_same(desk.run(kernel("mark_even"), 500, "out", out=X), np.where(X % 2 == 0, np.float32(-1), X))
    assert_same(desk.run("saxpy", 10, "out", x=X, y=X, out=X, a=1), np.where(X < 10, 2 * X, X))


def test_one_buffer_for_two_parameters(desk):
    assert_same(desk.run("saxpy", 1000, "out", x=X, y="out", out=X, a=2), 3 * X)


def test_the_grid_shapes_an_output(desk):
    got = desk.run(kernel("number_items"), "5,3", "out", "--offset", "10,20", "--local", "4,2", weights="1,100")
    assert_same(got, (np.arange(10, 15) + 100 * np.arange(20, 23)[:, None]).astype(np.int32))


def test_constant_and_local_memory(desk):
    got = desk.run(kernel("mirror_groups"), 8, "out", "--local", 4, staging="local:4", **{"in": np.arange(8)})
    assert got.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({"a": None}, ['"a"', "missing"]),
        ({"alpha": 1}, ['"alpha"', "saxpy("]),
        ({"a": "1e99"}, ['"a"', "out of range"]),
        ({"a": "2,5"}, ['"a"', "1 number"]),
        ({"a": X}, ['"a"', "takes a value"]),
        ({"x": 2.5}, ['"x"', "needs a buffer"]),
        ({"x": "local:4"}, ['"x"', "needs a buffer"]),
        ({"x": "absent.npy"}, ['"x"', "absent.npy", "No such file"]),
        ({"x": "zeros:3y4"}, ['"x"', "zeros:512x256"]),
        ({"x": "zeros:1000000x1000000"}, ["memory"]),
    ],
)
def test_bad_arguments_are_refused_by_name(desk, changes, parts):
    arguments = {name: value for name, value in {"x": X, "y": X, "a": 1, **changes}.items() if value is not None}
    assert_says(desk.refused("saxpy", 1000, "out", **arguments), *parts)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--global 1,2,3,4",
        "--global -1",
        "--global 1,024",
        "--global 18446744073709551616",
        "--global 1 x",
        "--global 1 a=1 a=2",
        "--global 1 --out out",
        "--global 1 --oob wrap",
        "--global 1 --timeout nan",
    ],
)
def test_wrong_usage(desk, words):
    assert desk.clpool("run", "saxpy", *words.split(), status=2).stdout == ""


def test_outputs_that_are_refused(desk):
    assert_says(desk.refused(kernel("conjugate"), 4, "z"), 'may read "z"', "zeros:")
    arguments = {"x": X, "y": X, "a": 1}
    assert_says(desk.refused("saxpy", 1000, "out", "--out", "x=./refused.npy", **arguments), "both")
    assert_says(desk.refused("saxpy", 1000, "out", "--out", "x=absent/x.npy", **arguments), "absent/x.npy")
    assert_says(desk.refused("saxpy", 1000, "out", "--out", "x=x.png", **arguments), "PNG", "(1000,)")
    assert_says(desk.refused("saxpy", 1000, "out", "--out", "x=x.txt", **arguments), ".npy")


def test_an_output_may_replace_its_input_through_a_link(desk):
    np.save(desk / "private.npy", X)
    (desk / "private.npy").chmod(0o600)
    (desk / "result.npy").symlink_to("private.npy")
    desk.run("saxpy", 1000, "out", x="result.npy", y="result.npy", a=1)
    assert_same(desk.load("private.npy"), 2 * X)
    assert (desk / "private.npy").stat().st_mode & 0o777 == 0o600


def test_out_of_bounds_leaves_the_old_output(desk):
    words = ("run", kernel("look_up"), "--global", 2, "--out", "out=out.npy")
    arguments = {"table": X + 1, "at": np.array([5, 1000])}
    (desk / "out.npy").write_text("old")
    assert_says(desk.clpool(*words, status=1, **arguments).stderr, "look_up", "table", "1000")
    assert (desk / "out.npy").read_text() == "old"
    assert sorted(path.name for path in desk.folder.iterdir()) == ["at.npy", "out.npy", "table.npy"]

    assert_says(desk.clpool(*words, "--oob", "zero", **arguments).stderr, "warning", "table")
    assert desk.load("out.npy").tolist() == [6, 0]


def test_strict_floats(desk):
    x, y = np.random.default_rng(3).random((2, 1000), np.float32)
    assert_same(desk.run("saxpy", 1000, "out", "--float", "strict", x=x, y=y, a=0.1), np.float32(0.1) * x + y)


def test_what_a_kernel_prints_is_inert(desk):
    result = desk.clpool("run", kernel("greet"), "--global", 1, n=7)
    assert result.stdout == ""
    assert "item 7 \\x1b[2J\n" in result.stderr


def test_a_deadline(desk):
    assert "deadline" in desk.refused(kernel("spin_if"), 1, "flag", "--timeout", 0.2, flag=np.array([1, 0]))


def test_progress_and_ctrl_c(desk):
    np.save(desk / "flag.npy", [1, 0])
    terminal, other_end = pty.openpty()
    job = desk.spawn(
        "run", kernel("spin_if"), "--global", 1, "flag=flag.npy", "--out", "flag=out.npy", stderr=other_end
    )
    assert select.select([terminal], [], [], PATIENCE)[0]
    assert b"running" in os.read(terminal, 1000)
    job.send_signal(signal.SIGINT)
    assert job.wait(PATIENCE) == -signal.SIGINT
    assert [path.name for path in desk.folder.iterdir()] == ["flag.npy"]
    os.close(terminal)
    os.close(other_end)


def test_a_large_file_streams_in_bounded_memory(desk):
    count = int(os.environ.get("CLPOOL_TEST_STREAM_MIB", 256)) * 2**18 + 3
    x = np.lib.format.open_memmap(desk / "x.npy", "w+", np.float32, (count,))
    x[::1009] = np.arange(len(x[::1009]))
    words = ["run", "saxpy", "--global", str(count), "x=x.npy", "y=x", "a=1", "--out", "out=out.npy"]
    # A child of this process would inherit its peak.
    command = ["/usr/bin/time", "-f", "%M", BUILD / "bin" / "clpool", *words]
    result = subprocess.run(
        command, cwd=desk.folder, env=desk.node.environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert SANITIZED or int(result.stderr.split()[-1]) < 200 * 1024
    assert np.array_equal(np.load(desk / "out.npy", mmap_mode="r"), 2 * x)
    for name in ["x.npy", "out.npy"]:
        (desk / name).unlink()


def test_a_member_runs_here_only_when_asked(desk):
    (desk / "own.cl").write_text("kernel void own(global int* out) { out[get_global_id(0)] = VALUE; }")
    assert_says(desk.refused("own.cl", 2, "out", "-D", "VALUE=3"), "clpool allow")
    assert desk.run("own.cl", 2, "out", "-D", "VALUE=3", "--on", "local").tolist() == [3, 3]


def test_a_node_in_no_pool_runs_here(nodes, tmp_path):
    report = Desk(nodes("alone"), tmp_path).report("run", "saxpy", "--global", 1000, x=X, y=X, a=1, out=X)
    assert report["workers"][0]["name"] == "local"


@needs_oclgrind
def test_a_local_run_leaves_the_current_folder_alone(desk):
    names = ["new", "trimmed", "lending", "audit.log", "owner.sock", "speeds"]
    for name in names:
        (desk / name).write_text("mine")
    x = np.ones(2 << 20, np.float32)
    assert_same(desk.run("saxpy", "@x", "out", "--on", "local", x=x, y="x", a=1), 2 * x)
    assert sorted(path.name for path in desk.folder.iterdir()) == sorted([*names, "x.npy", "result.npy"])
    assert {(desk / name).read_text() for name in names} == {"mine"}


def test_verify_agrees(desk):
    x, y = np.random.default_rng(4).standard_normal((2, 1000), np.float32)
    report = desk.report("run", "saxpy", "--global", 1000, "--out", "out=out.npy", "--verify", x=x, y=y, a=0.1)
    assert report["verified"]["device"] != report["workers"][0]["device"]
    assert report["verified"]["tolerance"] == 1e-4
    np.testing.assert_allclose(desk.load("out.npy"), 0.1 * x + y, atol=1e-6)


@needs_oclgrind
def test_the_interpreter_keeps_its_warnings_to_itself(desk):
    assert (
        "warning"
        not in desk.clpool("run", "saxpy", "--global", 1, "--verify", "--out", "out=o.npy", x=X, y=X, a=2).stderr
    )


@needs_oclgrind
def test_verify_reports_the_first_difference(desk):
    """Drivers round a sine differently. The kernel goes by name, and its source is found by digest."""
    assert_says(desk.refused("rough_sine", 4096, "out", "--verify"), "needs their source")
    shutil.copy(KERNELS, desk.folder)
    sines = desk.run("rough_sine", 4096, "out", "--verify")
    message = desk.refused("rough_sine", 4096, "out", "--verify", "--tolerance", 0)
    index, second, first = re.search(r"first at out\[(\d+)\]: (\S+) here, and (\S+) on big", message).groups()
    assert np.float32(first) == sines[int(index)] != np.float32(second)


def test_verify_prefers_a_second_worker(nodes, tmp_path):
    first = nodes.worker("first")
    nodes.worker("second", first)
    words = ("run", "saxpy", "--global", 1000, "--out", "out=out.npy", "--verify", "--on", "second:0")
    report = Desk(first, tmp_path).report(*words, x=X, y=X, a=2)
    assert "Oclgrind" not in report["verified"]["device"]
    assert (report["verified"]["name"], report["verified"]["device_index"]) != ("second", 0)
    assert report["verified"]["identical"]
