"""allow, disallow, kernels and publish, through real daemons."""

import json
import os
import re
import shlex
import socket
import struct
from pathlib import Path

import numpy as np
import pytest
from nodes import wait_until

FILL = "kernel void fill(global int* out) { out[get_global_id(0)] = %s; }\n"
# Nothing ties the address to a buffer, so no check can be placed.
UNSAFE = """kernel void poke(ulong address) {
  *(global int*)address = 1;
}
kernel void calm(global int* x) { *x = 1; }
"""


def write(node, name, text):
    path = node.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def kernels(node):
    return {entry["name"]: entry for entry in json.loads(node.clpool("kernels", "--json").stdout)["kernels"]}


def job(*words):
    return ["run", *words, "--global", 4, "--out", "out=out.npy"]


def filled(node, *words):
    """The one value that the job fills its output with."""
    node.clpool(*job(*words))
    [value] = np.unique(np.load(node.folder / "out.npy"))
    return value


@pytest.fixture
def big(nodes):
    return nodes("big").init().start()


def test_owner_commands_need_no_daemon_and_no_pool(nodes):
    node = nodes("big")
    assert kernels(node) == {}
    write(node, "fill.cl", FILL % 1)
    assert "fill(global int* out)" in node.clpool("allow", "fill.cl").stdout
    assert kernels(node)["fill"]["workers"] == []

    node.init().clpool("allow", "--builtin")
    node.start()
    assert [worker["name"] for worker in kernels(node)["fill"]["workers"]] == ["big"]
    node.daemon.kill()
    node.daemon.wait()
    assert "big no longer allows saxpy" in node.clpool("disallow", "--builtin").stdout
    assert list(kernels(node)) == ["fill"]


def test_mistakes_are_named(nodes):
    node = nodes("big").configure("devices = []\n")
    write(node, "bad.cl", "kernel void bad(global int* x) {\n  x[0] = missing;\n}\n")
    write(node, "fill.cl", FILL % 1)
    assert re.search(r"bad\.cl:2:.*undeclared identifier 'missing'", node.refused("allow", "fill.cl", "bad.cl"))
    assert "absent.cl" in node.refused("allow", "absent.cl")
    assert "-fplugin" in node.refused("allow", "fill.cl", "--option=-fplugin=x.so")
    assert "out" in node.refused("allow", "fill.cl", "--access", "out=read")
    assert "fill" in node.refused("disallow", "fill")
    for words in (["allow"], ["disallow"], ["allow", "--builtin", "-D", "N=1"], ["allow", "fill.cl:fill"]):
        node.clpool(*words, status=2)
    assert kernels(node) == {}


@pytest.mark.parametrize("words", ["k.cl --unchecked poke", "k.cl --unchecked=poke", "--unchecked k.cl:poke"])
def test_only_the_owner_lifts_the_checks_and_kernels_shows_it(nodes, words):
    node = nodes("big").configure("devices = []\n")
    write(node, "k.cl", UNSAFE)
    assert re.search(r"k\.cl:2.*is refused.*--unchecked", node.clpool("allow", "k.cl").stderr)
    assert "without bounds checks" in node.clpool("allow", *words.split()).stderr
    marks = {name: entry["unable"][0].get("unchecked", False) for name, entry in kernels(node).items()}
    assert marks == {"poke": True, "calm": False}
    assert "(unchecked)" in node.clpool("kernels").stdout


def test_the_refusal_gives_the_command_and_the_worker_keeps_its_own_copy(nodes, big):
    laptop = nodes("laptop").join(big)
    text = '#include "base.h"\n' + FILL % "BASE + N"
    write(laptop, "my fill.cl", "\ufeff" + text.replace("\n", "\r\n"))
    write(laptop, "inc/base.h", "#define BASE 100\r\n")
    source = ["my fill.cl", "-D", "N=(1 + 2)", "-I", "inc"]
    command = re.search(r"clpool (allow .*)", laptop.refused(*job(*source)))[1]

    write(big, "my fill.cl", text)
    write(big, "inc/base.h", "#define BASE 100\n")
    big.clpool(*shlex.split(command))
    write(big, "inc/base.h", "#define BASE 200\n")
    assert filled(laptop, *source) == 103
    assert filled(laptop, "fill") == 103

    assert "replaced" in big.clpool(*shlex.split(command)).stderr
    assert filled(laptop, "fill") == 203
    assert "not allowed" in laptop.refused(*job(*source))

    first = kernels(laptop)["fill"]["digest"]
    second = re.search(r"digest (\w+)", big.clpool("allow", "my fill.cl", "-DN=9", "-Iinc").stdout)[1]
    refusal = laptop.refused(*job("fill"))
    assert first in refusal and second in refusal
    big.clpool("disallow", first[:8])
    assert filled(laptop, "fill") == 209
    big.clpool("disallow", "fill")
    assert "not allowed" in laptop.refused(*job("fill"))


def test_a_damaged_allowlist_runs_nothing(nodes):
    big = nodes("big").init()
    big.clpool("allow", write(big, "fill.cl", FILL % 1))
    (big.home / "allowlist.db").write_bytes(b"\xff" * 8192)
    assert "damaged" in big.start().refused(*job("fill"))
    complaint = big.clpool("kernels").stderr
    assert "damaged" in complaint
    assert "allow --builtin" not in complaint
    (big.home / "allowlist.db").unlink()
    big.clpool("allow", "fill.cl")
    assert filled(big, "fill") == 1


def ask_owner_socket(folder):
    """The reply to a request that carries no token."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"/proc/self/fd/{folder}/owner.sock")
        try:
            connection.sendall(struct.pack("<II", 0, 0))
            return connection.makefile("rb").read()
        except ConnectionError:
            return b""


def test_the_socket_serves_only_the_owner(big):
    folder = os.open(big.home, os.O_PATH)
    try:
        assert b"only the node's owner" in ask_owner_socket(folder)
        if os.geteuid() != 0:
            return
        big.home.chmod(0o755)
        (big.home / "owner.sock").chmod(0o777)
        os.seteuid(65534)
        try:
            assert ask_owner_socket(folder) == b""
        finally:
            os.seteuid(0)
    finally:
        os.close(folder)


def test_publishing(nodes, big):
    author = nodes("author").join(big, "author")
    laptop = nodes("laptop").join(big)
    assert "author role" in laptop.refused("publish", write(laptop, "fill.cl", FILL % 9))

    write(author, "fill.cl", FILL % 1)
    assert "--from-authors" in author.clpool("publish", "fill.cl").stderr
    assert "--from-authors" in laptop.refused(*job("fill"))
    big.clpool("allow", "--from-authors")
    assert filled(laptop, "fill") == 1
    assert kernels(laptop)["fill"]["author"] == "author"

    write(author, "fill.cl", FILL % "oops")
    assert "oops" in author.refused("publish", "fill.cl")
    assert filled(laptop, "fill") == 1
    write(author, "fill.cl", FILL % 2)
    assert filled(author, "fill.cl", "--publish") == 2
    assert filled(laptop, "fill") == 2

    write(author, "k.cl", UNSAFE)
    assert "k.cl:2" in author.refused("run", "k.cl:poke", "--publish", "--global", 1, "address=0")
    write(author, "abs.cl", f'#include "{author.folder}/fill.cl"\n')
    assert "absolute path" in author.refused("publish", "abs.cl")
    assert filled(author, "abs.cl", "--publish", "-I", author.folder) == 2

    author.clpool("publish", "--withdraw", "fill.cl", "k.cl", "abs.cl")
    assert kernels(laptop) == {}
    assert "not allowed" in laptop.refused(*job("fill"))


def test_no_author_takes_over_a_name_that_an_owner_has_allowed(nodes, big):
    lab = nodes("lab").join(big, "worker").start()
    big.clpool("allow", write(big, "fill.cl", FILL % 1), "--from-authors")
    lab.clpool("allow", "--from-authors")
    author = nodes("author").join(big, "author")
    author.clpool("publish", write(author, "fill.cl", FILL % 2))
    assert [filled(author, "fill", *words) for words in ([], ["--on", "big"], ["--on", "lab"])] == [1, 1, 2]
    assert filled(author, "fill.cl", "--on", "big") == 2

    author.clpool("publish", write(author, "again.cl", FILL % 3))
    assert filled(author, "fill") == 1
    assert "2 different kernels" in author.refused(*job("fill", "--on", "lab"))


def test_publications_reach_a_worker_that_was_off_and_end_with_their_author(nodes, big):
    author = nodes("author").join(big, "author")
    lab = nodes("lab").join(big, "worker")
    lab.clpool("allow", "--from-authors")
    author.clpool("publish", write(author, "fill.cl", FILL % 5))
    lab.start()
    wait_until(lambda: "fill" in kernels(big), "the publication to arrive")
    assert filled(big, "fill", "--on", "lab") == 5
    big.clpool("evict", "author")
    wait_until(lambda: kernels(big) == {}, "the publication to end")


def test_the_executor_is_sandboxed(big):
    if "kernel lacks" in big.log():
        pytest.skip("this kernel cannot hold a sandbox")
    big.clpool("allow", write(big, "fill.cl", FILL % 1))
    assert filled(big, "fill") == 1

    def filters(process):
        return int(re.search(r"Seccomp_filters:\s*(\d+)", (process / "status").read_text())[1])

    def all_confined():
        daemon = Path(f"/proc/{big.daemon.pid}")
        try:
            pids = [pid for file in daemon.glob("task/*/children") for pid in file.read_text().split()]
            executors = [pid for pid in pids if b"--serve" in Path("/proc", pid, "cmdline").read_bytes()]
            threads = [thread for pid in executors for thread in Path("/proc", pid).glob("task/*")]
            return threads and all(filters(thread) > filters(daemon) for thread in threads)
        except OSError:  # A thread or process ended meanwhile.
            return False

    wait_until(all_confined, "every thread of the executors to be filtered")
