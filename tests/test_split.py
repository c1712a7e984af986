"""One job over several workers."""

import numpy as np
import pytest
from jobs import assert_same, assert_says, jacobi
from nodes import Nodes, wait_until
from splitting import KERNELS, LongJobs, add_worker, make_pool, names

RANDOM = np.random.default_rng(2)
N = 1 << 14


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("trio")) as nodes:
        yield make_pool(nodes)[1]


def split(desk, kernel, grid, output, *words, on="abc", **arguments):
    report = desk.report("run", kernel, "--global", grid, "--out", f"{output}=out.npy", "--split", *words, **arguments)
    assert names(report) == list(on) if on else len(report["workers"]) == 1
    return desk.load("out.npy"), report


def integers(shape, dtype=np.int32):
    return RANDOM.integers(-1000, 1000, shape).astype(dtype)


def test_saxpy_sends_each_worker_only_its_part_and_is_not_split_unasked(trio):
    x, y = integers(3_000_001, np.float32), integers(3_000_001, np.float32)
    out, report = split(trio, "saxpy", x.size, "out", x=x, y=y, a=2)
    assert_same(out, 2 * x + y)
    assert sum(worker["items"] for worker in report["workers"]) == x.size
    assert report["bytes_sent"] <= 1.1 * (x.nbytes + y.nbytes)
    assert len(trio.report("run", "saxpy", "--global", x.size, "--out", "out=out.npy", x=x, y=y, a=2)["workers"]) == 1


def test_pieces_see_the_whole_grid(trio):
    out, _ = split(trio, "ids", "10,101", "out", "--local", "4,3", "--offset", "2,7")
    rows = np.arange(101)
    expected = np.stack([rows + 7, rows // 3, np.full(101, 34), np.full(101, 101)], axis=-1)
    assert_same(out, np.broadcast_to(expected[:, None], (101, 10, 4)).astype(np.uint32))


def test_an_output_that_is_another_arguments_buffer(trio):
    x, y = integers(N, np.float32), integers(N, np.float32)
    assert_same(split(trio, "saxpy", N, "out", x=x, y=y, out="y", a=2)[0], 2 * x + y)


def test_one_buffer_for_two_restrict_parameters(trio):
    x = integers(N)
    assert_same(split(trio, "reread", N, "x", x=x, twice="x")[0], 2 * x + 1)


def test_strided_writes(trio):
    x = integers((300, 700))
    assert_same(split(trio, "transpose", "700,300", "out", **{"in": x}, out="zeros:700x300")[0], x.T)


def test_bytes_that_no_piece_writes_are_kept(trio):
    x, table = integers((N + 5, 3)), integers(4)
    expected = x.copy()
    expected[:N, 1] = np.where(x[:N, 0] > 0, np.resize(table, N), x[:N, 1])
    assert_same(split(trio, "sparse", N, "x", x=x, table=table)[0], expected)


def test_an_input_that_all_need_leaves_the_coordinator_once(trio):
    table = integers(2_000_000)
    at = RANDOM.integers(0, table.size, N, dtype=np.uint32)
    out, report = split(trio, "gather", N, "out", **{"from": table}, at=at)
    assert_same(out, table[at])
    assert report["bytes_sent"] < 1.5 * table.nbytes

    def sent_again():
        out, report = split(trio, "gather", N, "out", **{"from": table}, at=at)
        assert_same(out, table[at])
        return report["bytes_sent"]

    wait_until(lambda: sent_again() < at.nbytes + table.nbytes / 100, "the table to come from a cache", timeout=30)


def test_a_kernels_own_error_ends_the_job(trio):
    at = np.zeros(N, np.uint32)
    at[-5] = 10
    message = trio.refused("gather", N, "out", "--split", **{"from": integers(10)}, at=at)
    assert_says(message, '"from" out of bounds', "index 10, size 10")
    assert "run again" not in message


def test_an_unsafe_kernel_runs_on_one_device_and_says_why(trio):
    at = RANDOM.permutation(N).astype(np.uint32)
    out, report = split(trio, "scatter", N, "out", on=None, at=at)
    assert_same(out, np.argsort(at).astype(np.int32))
    assert_says(report["not_split"], '"out"', "--partition")


def test_a_declared_partition_is_enforced(trio):
    at = np.arange(N, dtype=np.uint32) ^ 1
    assert_same(split(trio, "scatter_own", N, "own", at=at)[0], at.astype(np.int32))
    assert "enforced" in split(trio, "scatter_own", N, "own", "--oob", "zero", on=None, at=at)[1]["not_split"]
    for item, stray in [(0, N - 1), (N - 1, 0)]:
        wrong = at.copy()
        wrong[item] = stray
        assert_says(trio.refused("scatter_own", N, "own", "--split", at=wrong), f"index {stray},", "partition")


def test_reductions_start_from_the_buffer(trio):
    x = integers(N) + 2000
    buffers = {"total": np.int32([7]), "least": np.int32([5000]), "most": np.int32([9999])}
    total, _ = split(
        trio, "extremes", N, "total", "--out", "least=least_out.npy", "--out", "most=most_out.npy", x=x, **buffers
    )
    assert [total[0], trio.load("least_out.npy")[0], trio.load("most_out.npy")[0]] == [x.sum() + 7, x.min(), 9999]


def test_each_item_of_a_reduction_runs_once(trio):
    x = integers(128)
    words = ("run", "tally", "--global", x.size, "--split", "--out", "x=out.npy", "--out", "total=total_out.npy")
    printed = trio.clpool(*words, x=x, total="zeros:1").stderr
    assert sorted(int(line[5:]) for line in printed.splitlines() if line.startswith("item ")) == list(range(x.size))
    assert_same(trio.load("out.npy"), 3 * x + 1)
    assert trio.load("total_out.npy").tolist() == [x.sum()]


@pytest.mark.parametrize(
    "words, status, part",
    [
        (["--reduce", "total=mean"], 2, "NAME=sum"),
        (["--partition", "own=0"], 2, "NAME=COUNT"),
        (["--reduce", "totl=sum"], 1, 'did you mean "total"'),
        (["--partition", "own=2", "--partition", "own=even"], 1, "twice"),
    ],
)
def test_bad_declarations(worker, words, status, part):
    assert part in worker.clpool("allow", KERNELS, *words, status=status).stderr


def test_steps_exchange_halos_between_workers(trio):
    plate = RANDOM.random((256, 256), np.float32)
    np.save(trio / "plate.npy", plate)
    (trio / "heat.toml").write_text("""
        buffers = { plate = "plate.npy", next = "zeros:256x256", kept = "zeros:256x256" }
        outputs = { plate = "plate_out.npy", kept = "kept.npy" }
        steps = [
          { fill = "plate", value = 9.0, offset = 30000, count = 9000 },
          { copy = "plate", to = "kept", from_offset = 100, count = 60000 },
          { kernel = "jacobi", global = [256, 256], args = { src = "plate", dst = "next", n = 256 }, repeat = 201, swap = ["plate", "next"] },
        ]
    """)  # noqa: E501
    report = trio.report("run", "heat.toml", "--split", "--float", "strict")
    plate.flat[30000:39000] = 9
    assert names(report) == list("abc")
    assert_same(trio.load("plate_out.npy"), jacobi(plate, 201))
    assert_same(trio.load("kept.npy").ravel(), np.pad(plate.ravel()[100:60100], (0, 5536)))
    # Through the coordinator, the halos alone would be three plates.
    assert report["bytes_sent"] <= 2.2 * plate.nbytes


@pytest.mark.parametrize(
    "kernel, grid, output, arguments",
    [
        ("blur", "200,150", "dst", {"src": RANDOM.integers(0, 256, (150, 200, 4), np.uint8), "radius": 3}),
        (
            "matmul",
            "48,160",
            "c",
            {
                "a": np.eye(160, 70, dtype=np.float32) + 1,
                "b": integers((70, 48), np.float32),
                "m": 160,
                "n": 48,
                "k": 70,
            },
        ),
        ("reduce_sum", 4096, "sums", {"x": RANDOM.random(100_001, np.float32), "sums": "zeros:16", "n": 100_001}),
    ],
)
def test_shipped_kernels_give_the_same_bits_split_or_whole(trio, kernel, grid, output, arguments):
    whole = trio.run(kernel, grid, output, "--on", "a", "--float", "strict", **arguments)
    assert_same(split(trio, kernel, grid, output, "--float", "strict", **arguments)[0], whole)


def test_a_long_job_is_split_unasked(trio):
    jobs = LongJobs(trio)

    def is_split(words, expected):
        report = trio.report(*words)
        assert_same(trio.load("end.npy"), expected)
        # A GPU is not filled by this grid, so there it does not pay.
        return len(report["workers"]) > 1 or "items" not in report["workers"][0]

    # A job that was sized while the machine was busy may turn out too short to pay.
    for job in (jobs.in_place, jobs.stepped):
        assert any(is_split(*job(seconds)) for seconds in (2, 8))


def test_a_job_larger_than_the_device(nodes):
    worker = add_worker(nodes, "small")
    memory = next(iter(worker.status()["small"]["devices"]))["memory"]
    worker.stop()
    worker.configure(f"[limits]\nmemory_share = {(4 << 20) / memory:.12f}\n").start()
    x = integers(4_000_000, np.float32)
    np.save(worker.folder / "x.npy", x)
    worker.clpool("run", "saxpy", "--global", x.size, "x=x.npy", "y=x.npy", "a=2", "--out", "out=out.npy")
    assert_same(np.load(worker.folder / "out.npy"), 3 * x)

    plate = x.reshape(2000, 2000)
    (worker.folder / "heat.toml").write_text("""
        buffers = { plate = "x.npy", next = "zeros:4000000" }
        outputs = { plate = "out.npy" }
        [[steps]]
        kernel = "jacobi"
        global = [2000, 2000]
        args = { src = "plate", dst = "next", n = 2000 }
        repeat = 3
        swap = ["plate", "next"]
    """)
    worker.clpool("run", "heat.toml")
    assert_same(np.load(worker.folder / "out.npy").reshape(plate.shape), jacobi(plate, 3))
    message = worker.refused(
        "run", "scatter", "--global", 1000, "at=zeros:1000", "out=zeros:4000000", "--out", "out=no.npy"
    )
    assert_says(message, "of memory", "cannot be split")
