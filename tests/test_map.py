"""`clpool map`."""

import json
import os
import signal

import numpy as np
import pytest
from jobs import Desk, assert_same, assert_says, kernel
from nodes import PATIENCE, wait_until

SAXPY = ("map", "saxpy", "--global", "@x", "--each", "x=in/*.npy", "--out", "out=out/{stem}.npy")


def make_inputs(desk, count):
    (desk / "in").mkdir()
    inputs = [np.arange(i % 50 + 1, dtype=np.float32) + i for i in range(count)]
    for i, x in enumerate(inputs):
        np.save(desk / f"in/{i}.npy", x)
    return inputs


def counts(report):
    return report["done"], report["skipped"], report["failed"]


def manifest(desk):
    entries = map(json.loads, (desk / "out/manifest.jsonl").read_text().splitlines()[1:])
    return {entry["output"]: entry for entry in entries}


def test_a_rerun_does_only_what_changed(desk):
    inputs = make_inputs(desk, 100)
    y = np.ones(50, np.float32)
    report = desk.report(*SAXPY, y=y, a=2)
    assert counts(report) == (100, 0, 0)
    # The input that all items share goes to each device once.
    assert report["bytes_sent"] == sum(x.nbytes for x in inputs) + y.nbytes * len(report["workers"])
    for i, x in enumerate(inputs):
        assert_same(desk.load(f"out/{i}.npy"), 2 * x + 1)
    assert counts(desk.report(*SAXPY, "--split", a=2, y=y)) == (0, 100, 0)

    np.save(desk / "in/3.npy", -inputs[3])
    (desk / "out/4.npy").unlink()
    (desk / "out/5.npy").write_text("damaged")
    assert counts(desk.report(*SAXPY, y=y, a=2)) == (3, 97, 0)
    assert_same(desk.load("out/3.npy"), 1 - 2 * inputs[3])
    assert counts(desk.report(*SAXPY, y=y, a=3)) == (100, 0, 0)
    assert counts(desk.report(*SAXPY, y=2 * y, a=3)) == (100, 0, 0)
    assert counts(desk.report(*SAXPY, "--float", "strict", y=2 * y, a=3)) == (100, 0, 0)
    assert len(manifest(desk)) == 100


def test_a_changed_kernel_is_rerun(desk, worker):
    make_inputs(desk, 2)
    for value in [1, 2]:
        (desk / "set.cl").write_text(f"kernel void set_mapped(global float* x) {{ x[0] = {value}; }}")
        worker.clpool("allow", desk / "set.cl")
        desk.clpool("map", "set_mapped", "--global", 1, "--each", "x", "in/0.npy", "in/1.npy", "--out", "x=out/{name}")
        assert desk.load("out/1.npy").tolist() == [value, 2]


def test_bad_items_stop_nothing_and_leave_no_old_output(desk):
    inputs = make_inputs(desk, 20)
    arguments = {"y": np.zeros(50, np.float32), "a": 2}
    desk.clpool(*SAXPY, **arguments)
    (desk / "in/7.npy").write_text("damaged")
    np.save(desk / "in/9.npy", np.zeros(51, np.float32))
    result = desk.clpool(*SAXPY, "--json", status=1, **{**arguments, "a": 3})
    assert counts(json.loads(result.stdout)) == (18, 0, 2)
    assert_says(result.stderr, "in/7.npy", "in/9.npy")
    assert [name for name, entry in manifest(desk).items() if entry["status"] == "failed"] == ["7.npy", "9.npy"]
    assert not (desk / "out/7.npy").exists()
    assert_same(desk.load("out/7.npy.stale"), 2 * inputs[7])
    assert_same(desk.load("out/19.npy"), 3 * inputs[19])


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "mistake",
    [{"a": "2,5"}, {"a": "two"}, {"y": "yy.npy"}, {"y": "y.npz"}, {"y": "zeros:0x"}, {"--local": 0}, {"--offset": 60}],
)
def test_a_mistyped_command_leaves_a_finished_batch_as_it_is(desk, mistake):
    make_inputs(desk, 3)
    np.save(desk / "y.npy", np.ones(50, np.float32))
    desk.clpool(*SAXPY, y="y.npy", a=2)
    before = files_in(desk / "out")
    assert desk.clpool(*SAXPY, status=None, **{"y": "y.npy", "a": 3, **mistake}).returncode != 0
    assert files_in(desk / "out") == before
    assert counts(desk.report(*SAXPY, y="y.npy", a=2)) == (0, 3, 0)


def test_only_its_own_stale_files_are_deleted_and_none_is_overwritten(desk):
    inputs = make_inputs(desk, 5)
    desk.clpool(*SAXPY, "y=x", a=1)
    (desk / "out/1.npy.stale").write_text("mine")
    (desk / "out/2.npy").write_text("edited before")
    for i in range(4):
        (desk / f"in/{i}.npy").write_text("damaged")
    for _ in range(2):
        desk.clpool(*SAXPY, "y=x", a=1, status=1)
    assert [path.name for path in desk.folder.glob("out/*.npy")] == ["4.npy"]
    (desk / "out/3.npy.stale").write_text("edited after")

    for i in range(4):
        np.save(desk / f"in/{i}.npy", inputs[i])
    assert counts(desk.report(*SAXPY, "y=x", a=1)) == (4, 1, 0)
    assert_same(desk.load("out/1.npy.2.stale"), 2 * inputs[1])
    stale = {path.name: path.read_text() for path in desk.folder.glob("out/*.npy.stale")}
    assert stale == {"1.npy.stale": "mine", "2.npy.stale": "edited before", "3.npy.stale": "edited after"}


def test_a_manifest_takes_the_place_of_no_other_file(desk):
    make_inputs(desk, 2)
    words = (*SAXPY, "y=x", "a=1", "--manifest")
    os.mkfifo(desk / "pipe")
    (desk / "notes.txt").write_text("mine")
    for name in "pipe", "notes.txt", "in":
        assert "not a manifest" in desk.clpool(*words, name, status=1).stderr
    assert (desk / "pipe").is_fifo() and (desk / "notes.txt").read_text() == "mine"
    assert "is an output" in desk.clpool(*words, "out/1.npy", status=2).stderr
    (desk / "link").symlink_to("kept.jsonl")
    desk.clpool(*words, "link")
    assert (desk / "link").is_symlink() and desk.report(*words, "kept.jsonl")["skipped"] == 2


def test_outputs_of_both_a_job_file_and_the_command_are_found_current(desk):
    make_inputs(desk, 1)
    (desk / "job.toml").write_text("""
        buffers = { x = "zeros:1", other = "zeros:7" }
        steps = [{ kernel = "saxpy", global = "@x", args = { x = "x", y = "x", out = "other", a = 1 } }]
        outputs = { other = "other.npy" }
    """)
    words = ("map", "job.toml", "--each", "x=in/*", "--out", "x=out/{name}")
    assert [counts(desk.report(*words)) for _ in range(2)] == [(1, 0, 0), (0, 1, 0)]


def test_an_endless_item_fails_alone(desk):
    (desk / "in").mkdir()
    for i in range(12):
        np.save(desk / f"in/{i}.npy", [i == 3, i])
    words = ("map", kernel("spin_if"), "--global", 1, "--each", "flag=in/*", "--out", "flag=out/{name}", "--timeout", 1)
    desk.clpool(*words, status=1)
    assert [name for name, entry in manifest(desk).items() if entry["status"] == "failed"] == ["3.npy"]
    assert desk.load("out/4.npy").tolist() == [0, 4]


@pytest.mark.parametrize(
    ("words", "status", "part"),
    [
        (["--out", "out=same.npy"], 1, "collide"),
        (["--out", "out=in/../in/{name}"], 1, "overwrite"),
        (["--out", "out={stme}.npy"], 2, "{stem}"),
        (["--out", "out={stem}.npy", "b=1"], 1, '"b"'),
        ([], 2, "--out"),
    ],
)
def test_batches_that_are_refused(desk, words, status, part):
    make_inputs(desk, 2)
    assert part in desk.clpool(*SAXPY[:-2], "y=x", "a=1", *words, status=status).stderr
    assert [path.name for path in desk.folder.iterdir()] == ["in"]


@pytest.mark.parametrize(
    "text",
    [
        'label,weights,global\nlow,"1,2","2,2"\nhigh,"10, 20","3,1"\n',
        "\ufefflabel; weights ;global;\r\n\r\nlow;1,2;2,2;\r\n;;;\r\nhigh;10,20;3,1",
        '"label"\t"weights"\t"global"\rlow\t1,2\t2,2\rhigh\t10,20\t3,1\r',
    ],
)
def test_rows_of_parameters(desk, text):
    (desk / "rows.csv").write_bytes(text.encode())
    desk.clpool("map", kernel("number_items"), "--rows", "rows.csv", "--out", "out=out/{label}.npy")
    assert desk.load("out/low.npy").tolist() == [[0, 1], [2, 3]]
    assert desk.load("out/high.npy").tolist() == [[0, 10, 20]]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("weights\n1,2\n", ["rows.csv:2", "quotes"]),
        ('My sweep\nweights\n"1,2"\n', ["rows.csv:1", "My sweep"]),
        ('weights\n"1,2\n', ["rows.csv:2", "never closed"]),
        ('index,weights\n../up,"1,2"\n', ["rows.csv:2", "../up"]),
    ],
)
def test_rows_that_are_refused(desk, text, parts):
    (desk / "rows.csv").write_text(text)
    words = ("map", kernel("number_items"), "--global", 1, "--rows", "rows.csv", "--out", "out={index}.npy")
    assert_says(desk.clpool(*words, status=1).stderr, *parts)


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("mac_roman", 3), ("utf-16", 1), ("utf-16-le", 1)])
def test_text_that_is_not_utf8(desk, encoding, line):
    words = ("map", "saxpy", "--global", 1, "x=zeros:1", "y=x", "a=1", "--rows", "rows.csv", "--out", "out={town}.npy")
    rows = "town\r\nBern\r\nGen\u00e8ve\r\n"
    (desk / "rows.csv").write_bytes(rows.encode(encoding))
    (desk / "job.toml").write_bytes('# Towns\n[outputs]\nx = "Gen\u00e8ve.npy"\n'.encode(encoding))
    assert_says(desk.clpool(*words, status=1).stderr, f"rows.csv:{line}:", "save it as UTF-8")
    assert_says(desk.clpool("run", "job.toml", status=1).stderr, f"job.toml:{line}:", "save it as UTF-8")
    assert sorted(files_in(desk.folder)) == ["job.toml", "rows.csv"]
    (desk / "rows.csv").write_bytes(rows.encode())
    desk.clpool(*words)
    assert (desk / "Gen\u00e8ve.npy").exists()


def test_a_job_file_over_every_file_and_row(desk):
    inputs = make_inputs(desk, 2)
    (desk / "rows.csv").write_text("a\n2\n3\n")
    (desk / "job.toml").write_text("""
        buffers = { x = "zeros:1" }
        steps = [{ kernel = "saxpy", global = "@x", args = { x = "x", y = "x", out = "x", a = 0 }, repeat = 2 }]
    """)
    desk.clpool("map", "job.toml", "--each", "x=in/*", "--rows", "rows.csv", "--out", "x=out/{stem}/{a}.npy")
    assert_same(desk.load("out/1/2.npy"), 9 * inputs[1])
    assert_same(desk.load("out/1/3.npy"), 16 * inputs[1])


def test_every_worker_helps_and_a_lost_one_costs_no_item(nodes, tmp_path):
    first = nodes.worker("first")
    second = nodes.worker("second", first)
    desk = Desk(first, tmp_path)
    (desk / "rows.csv").write_text("span\n" + "".join(f"{i + 1}e-6\n" for i in range(400)))
    words = ("mandelbrot", "--global", "1,1", "center=0,0", "iterations=500000")
    # With the kernel built, the second worker is at work long before the first could finish alone.
    desk.clpool("run", *words, "span=1", "image=zeros:1", "--on", "second")
    batch = desk.spawn("map", *words, "--rows", "rows.csv", "--out", "image=out/{index}.npy", "--json")
    journal = desk / "out/manifest.jsonl"
    wait_until(lambda: batch.poll() is not None or journal.exists() and '"second"' in journal.read_text())
    second.daemon.kill()
    stdout, stderr = batch.communicate(timeout=PATIENCE)
    assert batch.returncode == 0, stderr
    assert {worker["name"] for worker in json.loads(stdout)["workers"]} == {"first", "second"}
    assert [desk.load(f"out/{i}.npy").tolist() for i in range(400)] == 400 * [[[[0, 0, 0, 255]]]]


SLOW_ROWS = ("map", "mandelbrot", "--global", "1,1", "center=0,0", "iterations=500000", "--rows", "rows.csv")


def start_slow_rows(desk, count):
    """Returns once an item is done, and holds the batch still."""
    (desk / "rows.csv").write_text("span\n" + "".join(f"{i + 1}e-6\n" for i in range(count)))
    batch = desk.spawn(*SLOW_ROWS, "--out", "image=out/{index}.npy", "--json")
    wait_until(lambda: batch.poll() is not None or (desk / "out/0.npy").exists())
    batch.send_signal(signal.SIGSTOP)
    return batch


def test_the_only_worker_may_restart_and_its_loss_spares_current_outputs(nodes, tmp_path):
    node = nodes.worker()
    desk = Desk(node, tmp_path)
    batch = start_slow_rows(desk, 200)
    node.daemon.kill()
    node.daemon.wait()
    node.start(node.address)
    batch.send_signal(signal.SIGCONT)
    stdout, stderr = batch.communicate(timeout=PATIENCE)
    assert counts(json.loads(stdout)) == (200, 0, 0), stderr

    for i in range(150):
        (desk / f"out/{i}.npy").unlink()
    batch = start_slow_rows(desk, 200)
    node.daemon.kill()
    batch.send_signal(signal.SIGCONT)
    stdout, stderr = batch.communicate(timeout=PATIENCE)
    done, skipped, failed = counts(json.loads(stdout))
    assert (done + failed, skipped) == (150, 50), stderr
    assert stderr.count("No other worker can take the job over") == failed
    assert not list(desk.folder.glob("out/*.stale"))


def test_a_refusal_during_a_batch_ends_in_its_remedy(nodes, tmp_path):
    node = nodes.worker()
    batch = start_slow_rows(Desk(node, tmp_path), 200)
    node.clpool("disallow", "mandelbrot")
    batch.send_signal(signal.SIGCONT)
    notice = batch.communicate(timeout=PATIENCE)[1].split("some work will run again")[1].split("clpool: ")[0]
    assert notice.splitlines()[-1].split()[:2] == ["clpool", "allow"] and "run again" not in notice
