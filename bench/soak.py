"""Runs checked jobs from many clients while clients and executors are killed, and looks for growth in the daemon."""

import argparse
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from loopback import BUILD, Loopback, loopback_pool

JOBS_BETWEEN_KILLS = 5000
ALLOWED_GROWTH_KIB = 1024


class Usage(NamedTuple):
    memory_kib: int
    descriptors: int
    threads: int
    processes: int


def children(pid: int) -> list[int]:
    found: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, listing.read_text().split())
    return found


def usage(pid: int) -> Usage:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    return Usage(int(status["RssAnon"]), len(os.listdir(f"/proc/{pid}/fd")), int(status["Threads"]), len(children(pid)))


def usage_at_rest(pid: int) -> Usage:
    """Once the idle executors have ended, or should have."""
    deadline = time.monotonic() + 30
    last_busy = time.monotonic()
    while time.monotonic() < min(last_busy + 2, deadline):
        time.sleep(0.1)
        if children(pid):
            last_busy = time.monotonic()
    return usage(pid)


def kill_executor(daemon: int, chance: random.Random) -> bool:
    with contextlib.suppress(OSError, IndexError):
        pid = chance.choice(children(daemon))
        if b"--serve" in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(pid, signal.SIGKILL)
            return True
    return False


def run_round(pool: Loopback, jobs: int, count: int, chance: random.Random) -> Counter[str]:
    events: Counter[str] = Counter()
    reading, writing = os.pipe()

    def start() -> subprocess.Popen[bytes]:
        command = [str(BUILD / "bench" / "soak_client"), str(chance.getrandbits(32))]
        return subprocess.Popen(command, env=pool.user, stdout=writing)

    def end(client: subprocess.Popen[bytes]) -> None:
        client.kill()
        events["crashed"] += client.wait() != -signal.SIGKILL

    clients = [start() for _ in range(count)]
    with open(reading) as lines, open(writing, "w"):
        try:
            while events["jobs"] < jobs:
                word, _, rest = lines.readline().strip().partition(" ")
                if word != "checked":
                    events[f"{word} {rest.partition(':')[0]}".strip()] += 1
                    if events["failed unreachable"] > count or word == "wrong":
                        raise SystemExit(f"{word} {rest}\n{(pool.folder / 'daemon.log').read_text()[-2000:]}")
                    continue
                events["jobs"] += int(rest)
                if chance.random() < int(rest) / JOBS_BETWEEN_KILLS:
                    if chance.random() < 0.5:
                        events["executors killed"] += kill_executor(pool.daemon_pid, chance)
                    else:
                        end(clients.pop(chance.randrange(count)))
                        clients.append(start())
                        events["clients killed"] += 1
        finally:
            for client in clients:
                end(client)
    return events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5, help="the daemon is measured at rest after each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # The C library cannot trim the top of a thread's own arena, which moves the figure at rest by several MiB.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    chance = random.Random(options.seed)
    events: Counter[str] = Counter()
    rests = []
    started = time.monotonic()
    with loopback_pool(config="[limits]\nexecutor_idle_seconds = 1\n") as pool:
        for _ in range(options.rounds):
            events += run_round(pool, options.jobs // options.rounds, options.clients, chance)
            rests.append(usage_at_rest(pool.daemon_pid))
            print(f"{time.monotonic() - started:5.0f} s {events['jobs']:9} jobs  {rests[-1]}", flush=True)
    print(", ".join(f"{name}: {count}" for name, count in sorted(events.items())))
    if events["crashed"]:
        raise SystemExit("a client crashed")
    if sum(count for name, count in events.items() if name.startswith("failed")) > events["executors killed"]:
        raise SystemExit("more sessions failed than executors were killed")
    early, late = rests[0], rests[-1]
    if late.memory_kib > early.memory_kib + ALLOWED_GROWTH_KIB or any(map(int.__gt__, late[1:], early[1:])):
        raise SystemExit("the daemon has grown")


if __name__ == "__main__":
    main()
