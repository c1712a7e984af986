"""A pool for benchmarks: a worker with default settings on loopback, and a user who has joined it."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("CLPOOL_BUILD", Path(__file__).resolve().parents[1] / "build")).resolve()
CLPOOL = str(BUILD / "bin" / "clpool")


@dataclass
class Loopback:
    worker: dict[str, str]
    """The environment in which `clpool` acts as the worker's owner."""
    user: dict[str, str]
    daemon_pid: int
    folder: Path


def clpool(environment: dict[str, str], *words: str) -> str:
    done = subprocess.run([CLPOOL, *words], env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return done.stdout


def home_environment(home: Path, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {**environment, "CLPOOL_HOME": str(home)}


def join(newcomer: dict[str, str], name: str, admin: dict[str, str], *invite_options: str) -> None:
    clpool(newcomer, "join", "--name", name, clpool(admin, "invite", *invite_options).strip())


@contextmanager
def daemon(
    environment: dict[str, str], log: Path, prefix: Sequence[str] = (), port: int = 0, host: str = "127.0.0.1"
) -> Iterator[int]:
    """A daemon that is ready, by its process id."""
    command = [*prefix, str(BUILD / "bin" / "clpoold"), "--listen", f"{host}:{port}"]
    with log.open("w") as output, subprocess.Popen(command, env=environment, stderr=output) as process:
        try:
            while not re.search(r"\bready\b", log.read_text()):
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def loopback_pool(
    port: int = 0, config: str = "", host: str = "127.0.0.1", environment: Mapping[str, str] = os.environ
) -> Iterator[Loopback]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        worker, user = home_environment(folder / "worker", environment), home_environment(folder / "user", environment)
        clpool(worker, "init", "--name", "worker")
        (folder / "worker" / "config.toml").write_text(config)
        with daemon(worker, folder / "daemon.log", port=port, host=host) as pid:
            clpool(worker, "allow", "--builtin", "--from-authors")
            join(user, "user", worker, "--role", "author")
            yield Loopback(worker, user, pid, folder)
