"""Files that change while `run` or `map` is at work, or afterwards: no result is a mix, and none is wrongly current."""

import json
import os
import shutil
import signal
import tempfile
import time
import types
from pathlib import Path

import numpy as np
import pytest
from jobs import Desk, assert_says, kernel
from nodes import PATIENCE, wait_until

LARGE = 40 << 20
ITEMS = 150
# The loop gives a test the time to stop a batch halfway.
WEIGH = """
kernel void weigh(global const int* x, global const int* w, int a, global int* y) {
  volatile int turns = 0;
  while (turns < 300000) turns += 1;
  y[0] = x[0] * w[0] + a;
}
"""


def through_a_write(path, _):
    with path.open("r+b") as file:
        file.seek(-LARGE, os.SEEK_END)
        file.write(bytes([2]) * LARGE)


def with_its_time_set_back(path, _):
    before = path.stat()
    through_a_write(path, None)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def through_a_new_mapping(path, _):
    np.load(path, mmap_mode="r+")[:] += 1


def through_a_dirty_mapping(_, mapping):
    mapping[:] = 2


def by_truncation(path, _):
    os.truncate(path, 200)


def by_saving_again(path, _):
    np.save(path, np.full(LARGE, 2, np.uint8))


def replace(path, array):
    np.save(path.with_name("next.npy"), array)
    path.with_name("next.npy").replace(path)


def stop_when(process, condition):
    """Holds the process still at a moment when the condition is true, unless it ends first."""
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        if condition():
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0005)  # On a busy machine it would otherwise hardly run.


def is_reading(process, path):
    return process.poll() is None and str(path) in Path(f"/proc/{process.pid}/maps").read_text()


def resume(process):
    process.send_signal(signal.SIGCONT)
    return process.communicate(timeout=PATIENCE)[1]


@pytest.fixture(params=["disk", "memory"])
def anywhere(request, desk):
    """On tmpfs, a write through a mapping may leave a file's times as they are."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield desk if request.param == "disk" else Desk(desk.node, Path(folder))


def check_refusal(desk, change, *words, owner=None):
    """Changes the input of a job until that comes before the last read."""
    source, result = desk / "in.npy", desk / "result.npy"

    def refused():
        np.save(source, np.ones(LARGE, np.uint8))
        if owner:
            shutil.chown(source, owner)
        mapping = np.load(source, mmap_mode="r+") if change is through_a_dirty_mapping else None
        if mapping is not None:
            mapping[:] = 1
        result.write_text("old")
        job = desk.spawn("run", kernel("flip_mask"), "mask=in.npy", "by=0", "--out", "mask=result.npy", *words)
        stop_when(job, lambda: is_reading(job, source))
        change(source, mapping)
        message = resume(job)
        if job.returncode == 0:
            assert np.all(np.load(result) == 1)
            return False
        assert (job.returncode, result.read_text()) == (1, "old"), message
        assert_says(message, "in.npy", "changed while it was being read")
        return True

    wait_until(refused)


@pytest.mark.parametrize(
    "change",
    [
        through_a_write,
        with_its_time_set_back,
        through_a_new_mapping,
        through_a_dirty_mapping,
        by_truncation,
        by_saving_again,
    ],
)
def test_a_job_whose_input_changes_saves_nothing(anywhere, change):
    check_refusal(anywhere, change, "--global", 1)


@pytest.mark.parametrize("change", [through_a_write, by_truncation])
def test_nor_does_a_split_job(desk, change):
    check_refusal(desk, change, "--global", "@mask", "--split")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make another user's file")
def test_nor_does_a_job_that_cannot_learn_who_has_its_input_open(desk, monkeypatch):
    monkeypatch.setattr(desk.node, "namespace", types.SimpleNamespace(prefix=["setpriv", "--bounding-set=-lease"]))
    check_refusal(desk, through_a_dirty_mapping, "--global", 1, owner="nobody")


def test_an_input_that_is_replaced_or_only_open_for_writing_does_no_harm(anywhere):
    source = anywhere / "in.npy"
    np.save(source, np.ones(LARGE, np.uint8))
    with source.open("r+b"):
        job = anywhere.spawn("run", kernel("flip_mask"), "--global", 1, "mask=in.npy", "by=0", "--out", "mask=out.npy")
        stop_when(job, lambda: is_reading(job, source))
        replace(source, np.zeros(3, np.uint8))
        message = resume(job)
    assert job.returncode == 0, message
    assert np.array_equal(anywhere.load("out.npy"), np.ones(LARGE))


def test_a_truncated_input_fails_its_item_alone(desk):
    words = ("map", kernel("flip_mask"), "--global", 1, "by=0", "--each", "mask=in*.npy", "--out", "mask=out/{name}")

    def failed():
        shutil.rmtree(desk / "out", ignore_errors=True)
        for i in range(3):
            np.save(desk / f"in{i}.npy", np.full(LARGE if i == 0 else 9, i + 1, np.uint8))
        batch = desk.spawn(*words)
        stop_when(batch, lambda: is_reading(batch, desk / "in0.npy"))
        os.truncate(desk / "in0.npy", 200)
        message = resume(batch)
        assert [desk.load(f"out/in{i}.npy").tolist() for i in (1, 2)] == [9 * [2], 9 * [3]], message
        if batch.returncode == 0:
            assert np.all(desk.load("out/in0.npy") == 1)
            return False
        assert_says(message, "in0.npy", "changed", "1 of 3 items failed")
        assert not (desk / "out/in0.npy").exists()
        return True

    wait_until(failed)


class Weighing:
    """A batch whose output i is i * w + a."""

    def __init__(self, desk):
        self.desk = desk
        (desk / "in").mkdir()
        for i in range(ITEMS):
            np.save(desk / f"in/{i:03}.npy", np.int32([i]))
        np.save(desk / "w.npy", np.int32([2]))

    def words(self, a, out="out/{name}"):
        return "map", "weigh", "--global", 1, "--each", "x=in/*", f"a={a}", "--out", f"y={out}"

    def started(self, *words):
        """Holds it still once it has made an output."""
        before = set(self.desk.folder.glob("out/*.npy"))
        batch = self.desk.spawn(*words)
        wait_until(lambda: batch.poll() is not None or set(self.desk.folder.glob("out/*.npy")) > before)
        batch.send_signal(signal.SIGSTOP)
        return batch

    def holds(self, w, a, prefix=""):
        return [self.desk.load(f"out/{prefix}{i:03}.npy")[0] for i in range(ITEMS)] == [i * w + a for i in range(ITEMS)]


@pytest.fixture
def weighing(desk, worker):
    (desk / "weigh.cl").write_text(WEIGH)
    worker.clpool("allow", desk / "weigh.cl")
    return Weighing(desk)


@pytest.mark.parametrize("size", [1, 1 << 14, 2 << 20])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("read_by", ["all", "several"])
def test_a_shared_input_changes_during_a_batch(desk, weighing, size, in_place, read_by):
    np.save(desk / "w.npy", np.full(size, 2, np.int32))
    np.save(desk / "other.npy", np.int32([3]))
    # Only an input of all items is sent once, so a large one of several has fewer items.
    readers = ITEMS if read_by == "all" else ITEMS - 1 if size < 1 << 20 else 12
    rows = [f"in/{i:03}.npy,{'w' if i < readers else 'other'}.npy\n" for i in range(ITEMS)]
    (desk / "rows.csv").write_text("x,w\n" + "".join(rows))
    words = ("map", "weigh", "--global", 1, "a=0", "--rows", "rows.csv", "--out", "y=out/{index}.npy")

    def set_weight(value):
        if in_place:
            np.load(desk / "w.npy", mmap_mode="r+")[:] = value
        else:
            replace(desk / "w.npy", np.full(size, value, np.int32))

    def results():
        return [desk.load(f"out/{i}.npy")[0] for i in range(readers)]

    for final in 5, 2:
        set_weight(2)
        shutil.rmtree(desk / "out", ignore_errors=True)
        batch = weighing.started(*words)
        set_weight(5)
        resume(batch)
        set_weight(final)
        desk.clpool(*words)
        assert results() == [i * final for i in range(readers)]


@pytest.mark.parametrize("spelling", ["out", "link", "in/../out"])
def test_two_batches_write_the_same_outputs(desk, weighing, spelling):
    (desk / "link").symlink_to("out")
    first = weighing.started(*weighing.words(1), "w=w.npy")
    desk.clpool(*weighing.words(2, spelling + "/{name}"), w="w.npy")
    message = resume(first)
    if first.returncode == 0:
        assert weighing.holds(2, 1) or weighing.holds(2, 2)
    else:
        assert "another batch" in message
    for a in 1, 2:
        desk.clpool(*weighing.words(a), w="w.npy")
        assert weighing.holds(2, a)


def test_two_batches_with_their_own_manifests_write_the_same_outputs(desk, weighing):
    lines = {a: (*weighing.words(a), "w=w.npy", "--manifest", f"{a}.jsonl") for a in (1, 2)}
    for batch in [desk.spawn(*line) for line in lines.values()]:
        batch.communicate(timeout=PATIENCE)
    for a, line in lines.items():
        desk.clpool(*line)
        assert weighing.holds(2, a)


def test_two_batches_share_a_folder_and_keep_each_others_lines(desk, weighing):
    lines = [(*weighing.words(a, f"out/{a}-{{name}}"), "w=w.npy") for a in (1, 2)]
    first = weighing.started(*lines[0])
    desk.clpool(*lines[1])
    assert "failed, in" in resume(first) and first.returncode == 0
    assert [desk.report(*line)["skipped"] for line in lines] == [ITEMS, ITEMS]
    assert weighing.holds(2, 1, "1-") and weighing.holds(2, 2, "2-")


def test_a_killed_batch_goes_on_where_it_was(desk, weighing):
    batch = weighing.started(*weighing.words(1), "w=w.npy")
    batch.kill()
    batch.wait()
    recorded = (desk / "out/manifest.jsonl").read_text().count('"done"')
    assert desk.report(*weighing.words(1), w="w.npy")["skipped"] == recorded
    assert weighing.holds(2, 1)


def test_outputs_that_change_and_keep_their_size_and_time(desk, weighing):
    words = (*weighing.words(1), "w=w.npy")
    desk.clpool(*words)
    for name, in_place in ("003", True), ("004", False):
        path = desk / f"out/{name}.npy"
        before = path.stat()
        np.save(path, np.int32([-1])) if in_place else replace(path, np.int32([-1]))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert desk.report(*words)["done"] == 2
    assert weighing.holds(2, 1)

    (desk / "out").rename(desk / "moved")
    shutil.copytree(desk / "moved", desk / "out")
    assert desk.report(*words)["skipped"] == ITEMS


def test_a_manifest_without_checksums_still_counts(desk, weighing):
    words = (*weighing.words(1), "w=w.npy")
    desk.clpool(*words)
    lines = map(json.loads, (desk / "out/manifest.jsonl").read_text().splitlines())
    older = [{key: value for key, value in line.items() if key not in ("inodes", "checksums")} for line in lines]
    (desk / "out/manifest.jsonl").write_text("".join(json.dumps(line) + "\n" for line in older))
    (desk / "out/007.npy").touch()
    assert desk.report(*words)["skipped"] == ITEMS - 1
