"""A full disk or a kill while `run` or `map` writes leaves every file whole."""

import contextlib
import json
import os
import signal
import subprocess
import time
import types
from pathlib import Path

import numpy as np
import pytest
from jobs import assert_same, assert_says, kernel
from namespaces import why_unavailable
from nodes import wait_until


@pytest.fixture
def small_disk(desk, monkeypatch):
    """A desk whose folder "out" is a disk of 256 KiB, and the path by which the test reaches that."""
    if reason := why_unavailable():
        pytest.skip(reason)
    (desk / "out").mkdir()
    script = "mount -t tmpfs -o size=256k small out && echo && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], cwd=desk.folder, **pipes) as holder:
        assert holder.stdout.readline()
        prefix = ["nsenter", "-t", str(holder.pid), "-U", "-m", "-w", "--preserve-credentials"]
        monkeypatch.setattr(desk.node, "namespace", types.SimpleNamespace(prefix=prefix))
        yield desk, Path(f"/proc/{holder.pid}/cwd/out")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fill_up(folder):
    with contextlib.suppress(OSError):
        (folder / "filler").write_bytes(bytes(256 << 10))


# Room is reserved for a large file before the job runs, and a smaller one fails as it is written.
@pytest.mark.parametrize(("name", "side"), [("a.npy", 1200), ("a.npy", 600), ("a.bin", 600), ("a.png", 600)])
def test_run_on_a_full_disk(small_disk, name, side):
    desk, out = small_disk
    for old in name, "small.npy":
        (out / old).write_text("old")
    noise = np.random.default_rng(1).integers(0, 256, (side, side), np.uint8)
    np.save(desk / "small.npy", np.ones(4, np.uint8))
    words = ("run", kernel("pass_uchar"), "--global", 4, "--out", "in=out/small.npy", "--out", f"out=out/{name}")
    assert_says(desk.clpool(*words, "in=small.npy", out=noise, status=1).stderr, name, "No space left on device")
    assert contents(out) == {name: b"old", "small.npy": b"old"}


def test_map_on_a_full_disk(small_disk):
    desk, out = small_disk
    (desk / "rows.csv").write_text("a\n1\n2\n3\n")
    x = np.arange(10_000, dtype=np.float32)
    words = ("map", "saxpy", "--global", "@x", "--rows", "rows.csv", "y=x", "--out", "out=out/{a}.npy")
    desk.clpool(*words, x=x)

    fill_up(out)
    before = contents(out)
    assert_says(desk.clpool(*words, x=-x, status=1).stderr, "manifest.jsonl", "No space left on device")
    assert contents(out) == before

    # Now there is room for the manifest, and none for an output.
    os.truncate(out / "filler", (out / "filler").stat().st_size - (16 << 10))
    assert_says(desk.clpool(*words, x=-x, status=1).stderr, "2.npy", "No space left on device")
    assert [contents(out)[f"{a}.npy"] for a in "123"] == [before[f"{a}.npy"] for a in "123"]

    (out / "filler").unlink()
    assert desk.report(*words, x=-x)["done"] == 3
    assert sorted(contents(out)) == ["1.npy", "2.npy", "3.npy", "manifest.jsonl"]
    assert_same(np.load(out / "3.npy"), -4 * x)


def is_halfway(process, folder, size):
    """Stops the process if a file that it has open there is partly written."""
    process.send_signal(signal.SIGSTOP)
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            position = int(Path(f"/proc/{process.pid}/fdinfo/{link.name}").read_text().split()[1])
            if link.readlink().parent == folder and size / 8 < position < size / 2:
                return True
    process.send_signal(signal.SIGCONT)
    return False


@pytest.mark.parametrize("command", [["run"], ["map", "--rows", "rows.csv"]])
def test_a_kill_halfway_through_an_output(desk, command):
    count = 48 << 20
    (desk / "rows.csv").write_text("local\n64\n")
    (desk / "out").mkdir()
    words = (*command, kernel("mark_even"), "--global", 64, f"out=zeros:{count}", "--out", "out=out/a.bin")

    def killed_halfway():
        (desk / "out/a.bin").write_text("old")
        job = desk.spawn(*words)
        while job.poll() is None and not is_halfway(job, desk / "out", 4 * count):
            time.sleep(0.002)
        job.kill()
        return job.wait() == -signal.SIGKILL

    wait_until(killed_halfway)
    left = contents(desk / "out")
    assert all(map(json.loads, left.pop("manifest.jsonl", b"").splitlines()))
    assert left == {"a.bin": b"old"}


def test_a_manifest_that_a_kill_cut_short(desk):
    (desk / "rows.csv").write_text("a\n1\n2\n3\n")
    words = ("map", "saxpy", "--global", 1, "--rows", "rows.csv", "x=zeros:1", "y=x", "--out", "out={a}.npy")
    desk.clpool(*words)
    os.truncate(desk / "manifest.jsonl", (desk / "manifest.jsonl").stat().st_size - 20)
    assert [desk.report(*words)["skipped"] for _ in range(2)] == [2, 3]
