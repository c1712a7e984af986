"""The cache of contents, tickets between real workers, and what an owner can limit."""

import itertools
import shutil
import signal
import types

import numpy as np
import pytest
import wire
from jobs import KERNELS, Desk, assert_same, assert_says, kernel
from namespaces import why_unavailable
from nodes import BUILD, PATIENCE, wait_until

COUNT = 1_500_001
SIZE = 4 * COUNT
LINK = 12


def numbers(seed):
    return np.random.default_rng(seed).random(COUNT, np.float32)


def sent(desk, file="in.npy", *words):
    """Copies the file on the pool, checks the copy, and returns the bytes that went up."""
    report = desk.report("run", kernel("pass_float"), "--global", COUNT, f"in={file}", "--out", "out=out.npy", *words)
    assert_same(desk.load("out.npy"), desk.load(file).astype(np.float32))
    return report["bytes_sent"]


def entries(node):
    return set(node.home.glob("cache/contents-1/*-*-*"))


def start_client(node, *words):
    return node.spawn(*words, program=BUILD / "tests/data_client")


def last_words(process):
    return process.communicate("", timeout=PATIENCE)[0]


def own_desk(nodes, folder, config=""):
    node = nodes("big").init().configure(config).start()
    node.clpool("allow", KERNELS)
    return Desk(node, folder)


def test_an_input_crosses_the_network_once(desk, worker):
    values = numbers(1)
    np.save(desk / "in.npy", values)
    assert [sent(desk), sent(desk)] == [SIZE, 0]
    shutil.copy(desk / "in.npy", desk / "copy.npy")
    np.save(desk / "swapped.npy", values.astype(">f4"))
    assert [sent(desk, "copy.npy"), sent(desk, "swapped.npy")] == [0, 0]
    assert sent(Desk(worker, desk.folder)) == SIZE, "a cache is private to its peer"

    # The fingerprint's samples miss this element.
    changed = np.load(desk / "in.npy", mmap_mode="r+")
    changed[54_321] += 1
    changed.flush()
    assert [sent(desk), sent(desk), sent(desk, "copy.npy")] == [SIZE, 0, 0]


def test_an_input_that_the_job_changes_is_cached_as_it_was(desk):
    mask = np.random.default_rng(2).integers(0, 256, SIZE, np.uint8)
    for by, expected in (1, SIZE), (2, 0):
        report = desk.report("run", kernel("flip_mask"), "--global", SIZE, "--out", "mask=out.npy", mask=mask, by=by)
        assert report["bytes_sent"] == expected
        assert_same(desk.load("out.npy"), mask ^ by)


def test_map_uses_the_cache(desk):
    (desk / "in").mkdir()
    for seed in 3, 4:
        np.save(desk / f"in/{seed}.npy", numbers(seed))
    words = ("map", "saxpy", "--global", COUNT, "--each", "x=in/*.npy", "--out", "out=out/{stem}.npy")
    assert [desk.report(*words, y=numbers(5), a=a)["bytes_sent"] for a in (1, 2)] == [3 * SIZE, 0]
    assert_same(desk.load("out/4.npy"), 2 * numbers(4) + numbers(5))


def test_an_immutable_buffer_is_cached(client):
    lines = last_words(start_client(client, "immutable")).splitlines()
    assert lines[:2] == ["sent 8000004, right 1", "sent 0, right 1"]
    assert "needs access host write" in lines[2]


@pytest.mark.parametrize("damage", ["content", "hashes", "cut", "deleted"])
def test_a_damaged_entry_is_not_used(desk, worker, damage):
    np.save(desk / "in.npy", numbers(list(damage.encode())))
    assert [sent(desk), sent(desk)] == [SIZE, 0]
    for entry in entries(worker):
        if SIZE < entry.stat().st_size < SIZE + 4096:
            stored = bytearray(entry.read_bytes())
            stored[SIZE - 1 if damage == "content" else -1] ^= 1
            entry.unlink() if damage == "deleted" else entry.write_bytes(stored[:99] if damage == "cut" else stored)
    assert [sent(desk), sent(desk)] == [SIZE, 0]


def test_the_cache_is_bounded_and_outlasts_a_restart(nodes, tmp_path):
    desk = own_desk(nodes, tmp_path, "[limits]\ncache_mib = 12\nexecutor_idle_seconds = 0")
    for name in "abc":
        np.save(desk / f"{name}.npy", numbers(ord(name)))
    assert [sent(desk, f"{name}.npy") for name in "aabbacc"] == [SIZE, 0, SIZE, 0, 0, SIZE, 0]
    assert sum(entry.stat().st_size for entry in entries(desk.node)) <= 12 << 20
    desk.node.stop()
    desk.node.start()
    assert [sent(desk, f"{name}.npy") for name in "acb"] == [0, 0, SIZE]


def test_a_full_disk_fails_no_job(nodes, tmp_path):
    if reason := why_unavailable():
        pytest.skip(reason)
    node = nodes("big").init()
    node.clpool("allow", KERNELS)
    folder = node.home / "cache/contents-1"
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=1m small "$0" && exec "$@"'
    node.namespace = types.SimpleNamespace(prefix=["unshare", "-rm", "sh", "-c", mount, folder])
    node.start("127.0.0.1:0").namespace = None
    desk = Desk(node, tmp_path)
    np.save(desk / "in.npy", numbers(6))
    assert [sent(desk), sent(desk)] == [SIZE, SIZE]
    assert "left out of the cache: there is no room" in node.log()


@pytest.fixture
def pair(nodes):
    """Two workers. The first is the admin, and the client too."""
    first = nodes.worker("first")
    return first, nodes.worker("second", first)


def test_bytes_go_from_worker_to_worker(pair):
    assert last_words(start_client(pair[0], "halos", "first", "second", 300)) == "right 111, sent to the second 0\n"


def test_an_input_of_all_items_leaves_the_client_once(nodes, pair, tmp_path):
    nodes.worker("third", pair[0])
    desk = Desk(pair[0], tmp_path)
    (desk / "rows.csv").write_text("a\n" + "".join(f"{a}\n" for a in range(60)))
    words = ("map", "saxpy", "--global", 8, "--rows", "rows.csv", "y=zeros:8", "--out", "out=out/{a}.npy")
    seeds = itertools.count(7)

    def shared_out():
        """One worker may do every item while the others still build the kernel."""
        x = numbers(next(seeds))
        report = desk.report(*words, x=x)
        assert report["bytes_sent"] == SIZE
        assert_same(np.array([desk.load(f"out/{a}.npy") for a in range(60)]), np.outer(np.float32(range(60)), x[:8]))
        return len(report["workers"]) > 1

    wait_until(shared_out)


@pytest.mark.parametrize("fate", ["killed", "frozen", "demoted"])
def test_a_fetch_fails_when_its_source_is_lost(pair, fate):
    first, second = pair
    fetching = start_client(first, "fetch", "second", "first")
    assert fetching.stdout.readline() == "waiting\n"
    if fate == "demoted":
        first.clpool("role", "second", "user")
    else:
        second.daemon.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
    assert last_words(fetching) == "lost\nright 1\n"


def test_only_a_worker_may_fetch(worker, client):
    assert b"laptop lacks the worker role" in wire.greet(wire.tls_context(client), worker.address, wire.hello(LINK))


def test_a_job_goes_where_its_input_is(pair, tmp_path):
    desk = Desk(pair[0], tmp_path)
    for seed, node in enumerate(pair):
        words = ("run", "saxpy", "--global", COUNT, "a=1", "y=zeros:" + str(COUNT), "--out", "out=out.npy")
        desk.report(*words, "--on", node.name, x=numbers(seed))
        report = desk.report(*words, "x=x.npy")
        assert (report["workers"][0]["name"], report["bytes_sent"]) == (node.name, 0)


SMALL_JOB = ("run", "saxpy", "--global", 4, "x=zeros:4", "y=zeros:4", "a=1", "--out", "out=small.npy")


def test_pause_ends_jobs_and_lasts_across_a_restart(pair, tmp_path):
    first, second = pair
    desk = Desk(first, tmp_path)
    second.stop()
    second.clpool("pause")
    second.start()
    assert "paused at" in first.clpool("status").stdout
    assert_says(first.refused(*SMALL_JOB, "--on", "second"), "second", "has paused it", "clpool resume")
    held = start_client(first, "hold", 1)
    assert held.stdout.readline() == "holding\n"
    assert "Jobs ended: 1" in first.clpool("pause").stderr
    wait_until(lambda: not first.status()["first"]["devices"][0]["jobs"])
    assert "owner has paused it" in last_words(held)
    assert first.refused(*SMALL_JOB).count("has paused it") >= 2
    second.clpool("resume")
    assert desk.report(*SMALL_JOB)["workers"][0]["name"] == "second"
    assert [node["state"] for node in first.status().values()] == ["paused", "online"]


def test_drain_lets_jobs_finish(nodes):
    node = nodes.worker()
    held = start_client(node, "hold", 1)
    assert held.stdout.readline() == "holding\n"
    draining = node.spawn("drain", "--wait")
    assert "Jobs left to finish: 1" in draining.stderr.readline()
    assert node.status()["big"]["state"] == "draining"
    assert "is draining it" in node.refused(*SMALL_JOB)
    assert draining.poll() is None
    assert last_words(held) == "right 1\n"
    assert draining.wait(PATIENCE) == 0


def test_peers_stay_within_their_shares_and_the_device(nodes):
    big = nodes("big").init().configure("[limits]\nmemory_share = 0.6")
    big.environment["POCL_MEMORY_LIMIT"] = "1"
    other = nodes("other").join(big.start())
    held = start_client(big, "hold", 50)
    assert held.stdout.readline() == "holding\n"
    assert "is left for you" in last_words(start_client(big, "hold", 11))
    assert "is left for you" in last_words(start_client(other, "hold", 50))
    assert last_words(start_client(other, "hold", 11)) == "holding\nright 1\n"


def test_a_short_job_does_not_wait_behind_another_peers_queue(nodes, tmp_path):
    desk = own_desk(nodes, tmp_path)
    np.save(desk / "flag.npy", np.ones(2, np.int32))
    step = f'kernel = "{kernel("spin_if")}"\nglobal = [1]\nargs = {{ flag = "flag" }}\nrepeat = 1000\n'
    (desk / "long.toml").write_text(f'[buffers]\nflag = "flag.npy"\n[[steps]]\n{step}[outputs]\nflag = "never.npy"\n')
    long = desk.spawn("run", "long.toml")
    wait_until(lambda: any(device["load"] for device in desk.node.status()["big"]["devices"]))
    other = Desk(nodes("other").join(desk.node), tmp_path)
    values = np.arange(4, dtype=np.float32)
    assert_same(other.run(kernel("pass_float"), 4, "out", "--on", "big", **{"in": values}), values)
    assert long.poll() is None
