"""The OpenCL driver inside programs that exit, fork, use OpenSSL or run many at once. See support/opencl_host.cpp."""

import subprocess

import pytest
from nodes import BUILD, PATIENCE, SANITIZED, Nodes, wait_until

HOST = BUILD / "tests" / "opencl_host"
starts_threads_after_fork = pytest.mark.skipif(SANITIZED, reason="the sanitizers do not survive that")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """A worker that takes authors' kernels, and an author."""
    with Nodes(tmp_path_factory.mktemp("host")) as nodes:
        big = nodes("big").init().start()
        big.clpool("allow", "--from-authors")
        yield {"big": big, "laptop": nodes("laptop").join(big, "author")}


def lines(pool, scenario, *flags):
    return pool["laptop"].clpool("exec", "--publish", *flags, "--", HOST, scenario).stdout.splitlines()


def test_every_kind_of_exit_handler_may_launch_build_and_make_contexts(pool):
    order = ["main 1", "thread 106", "key 107", "main-thread 104", "late 105", "early 103", "static 102"]
    assert lines(pool, "at_exit") == order
    assert lines(pool, "first_call_at_exit") == ["static 2"]


@starts_threads_after_fork
@pytest.mark.parametrize("on", ["big", "local"])
def test_a_child_has_its_own_session_and_leaves_its_parents_alone(pool, on):
    invalid_queue = "inherited -36"
    assert lines(pool, "forks", "--on", on) == [*["parent 1"] * 2, invalid_queue, "grandchild 3", "child 2", "parent 1"]


@starts_threads_after_fork
def test_a_fork_may_come_while_other_threads_are_in_calls(pool):
    assert lines(pool, "forks_while_busy") == ["child 2"] * 8


def test_a_session_ends_with_its_process_though_a_child_lives_on(pool):
    laptop = pool["laptop"]
    parent = laptop.spawn("exec", "--publish", "--", HOST, "leaves_a_child")
    assert parent.wait(PATIENCE) == 0
    wait_until(lambda: not any(device["jobs"] for device in laptop.status()["big"]["devices"]), "the session to end")
    assert parent.communicate("\n", timeout=PATIENCE)[0] == "parent 1\n"


def test_the_programs_openssl_and_the_drivers_do_not_meet(pool):
    assert lines(pool, "openssl_of_its_own") == ["with-error 102", "after-cleanup 103"]


@pytest.mark.parametrize(("author", "first"), [("laptop", 100), ("big", 200)])
def test_many_processes_may_publish_one_program_at_once(pool, author, first):
    """Each replaces the others' record of it, and on "big" does so in the daemon's own database."""
    command = ["exec", "--publish", "--", HOST, "builds"]
    programs = [pool[author].spawn(*command, stderr=subprocess.STDOUT) for _ in range(6)]
    for step in range(first, first + 6):
        for program in programs:
            print(step, file=program.stdin, flush=True)
        assert [program.stdout.readline() for program in programs] == [f"built {step}\n"] * len(programs)
    for program in programs:
        assert program.communicate(timeout=PATIENCE)[0] == ""
