"""Times real applications on the local device, through clpool and through a peer. docs/benchmarks.md has the method."""

import argparse
import contextlib
import importlib.util
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from app_tables import Result, Results, print_tables
from cable import FAR_SIDE, NEAR_ADDRESS, cable, enter_own_network, measure_cable
from loopback import CLPOOL, loopback_pool

# Each is a script in applications/, with the module or program that it needs.
WORKLOADS = {
    "pyopencl_solver": "pyopencl",
    "pyopencl_sort": "pyopencl",
    "openmm_water": "openmm",
    "tinygrad_network": "tinygrad",
    "opencv_frames": "cv2",
    "clesperanto_cells": "pyclesperanto",
    "hashcat_sha256": "hashcat",
}
WAYS = ["local", "clpool", "peer", "clpool-lan", "peer-lan"]
FIGURES = re.compile(r'{"device".*}')
# A killed server's ports stay taken for a while, so each run has its own. A server may use the next few too.
PEER_PORTS = itertools.count(11000, 10)
CACHE_VARIABLES = ("XDG_", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "CACHEDB")


class Failure(Exception):
    pass


@dataclass
class Way:
    command: str
    """For a shell. {} stands for the program."""
    environment: dict[str, str]
    side: list[str]
    """What takes the command to the client's end of the link."""
    server: str = ""
    server_environment: dict[str, str] | None = None
    must_exit_cleanly: bool = True


def empty_home(parent: Path) -> dict[str, str]:
    """An environment in which no driver or application finds a cache."""
    home = Path(tempfile.mkdtemp(dir=parent))
    kept = {name: value for name, value in os.environ.items() if not name.startswith(CACHE_VARIABLES)}
    # Python would look for the user's own packages in the new home, and hashcat ignores HOME.
    kept.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
    return kept | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "XDG_DATA_HOME": str(home)}


@contextlib.contextmanager
def open_way(name: str, options: argparse.Namespace, folder: Path) -> Iterator[Way]:
    host, side = (NEAR_ADDRESS, FAR_SIDE) if name.endswith("-lan") else ("127.0.0.1", [])
    if name.startswith("clpool"):
        config = options.worker_config.read_text() if options.worker_config else ""
        with loopback_pool(config=config, host=host, environment=empty_home(folder)) as pool:
            user = empty_home(folder) | {"CLPOOL_HOME": pool.user["CLPOOL_HOME"]}
            yield Way(f"{shlex.quote(CLPOOL)} exec --publish -- {{}}", user, side)
    elif name.startswith("peer"):
        client, server = (command.replace("{host}", host) for command in (options.peer, options.peer_server))
        yield Way(client, empty_home(folder), side, server, empty_home(folder), must_exit_cleanly=False)
    else:
        yield Way("{}", empty_home(folder), side)


@contextlib.contextmanager
def running(command: list[str], environment: dict[str, str] | None, log: IO[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Afterwards, nothing that it has started is left."""
    process = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def listening_ports() -> set[str]:
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {row[1] for row in rows if row[3] == "0A"}


@contextlib.contextmanager
def serving(way: Way, port: str, log: IO[str]) -> Iterator[None]:
    if not way.server:
        yield
        return
    before, limit = listening_ports(), time.monotonic() + 5
    with running(["sh", "-c", way.server.replace("{port}", port)], way.server_environment, log):
        while listening_ports() <= before and time.monotonic() < limit:
            time.sleep(0.05)
        time.sleep(0.2)
        yield


def output_of(way: Way, workload: str, seconds: float, options: argparse.Namespace) -> str:
    script = Path(__file__).resolve().parent / "applications" / f"{workload}.py"
    program = shlex.join([sys.executable, str(script), str(options.scale), str(seconds)])
    port = str(next(PEER_PORTS))
    command = [*way.side, "sh", "-c", way.command.replace("{port}", port).replace("{}", program)]
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        with serving(way, port, log), running(command, way.environment, log) as process:
            try:
                problem = f"it ended with status {status}" if (status := process.wait(options.timeout)) else ""
            except subprocess.TimeoutExpired:
                problem = f"it took more than {options.timeout:g} s"
        log.seek(0)
        output = log.read()
    # A peer that crashes at exit has still given a result, which was checked.
    if not FIGURES.search(output) or (problem and way.must_exit_cleanly):
        raise Failure(
            "\n    ".join([problem or "it printed no figures", *(line[:300] for line in output.splitlines()[-8:])])
        )
    return output


def measure(way: Way, workload: str, options: argparse.Namespace) -> Result:
    outputs = [output_of(way, workload, seconds, options) for seconds in (0, options.seconds)]
    cold, warm = (json.loads(FIGURES.findall(output)[-1]) for output in outputs)
    return Result(
        device=warm["device"],
        cold_seconds=cold["first_seconds"],
        warm_seconds=warm["first_seconds"],
        cold_bytes=cold["first_bytes"],
        warm_bytes=warm["first_bytes"],
        rate=warm["rate"],
        step_bytes=warm["step_bytes"],
    )


def trace(way: Way, workload: str, file: Path, options: argparse.Namespace) -> None:
    traced = replace(way, command=way.command.replace(" exec ", f" exec --trace {shlex.quote(str(file))} ", 1))
    output = output_of(traced, workload, options.seconds, options)
    print(output[output.rindex("Traced ") :], flush=True)


def measure_all(ways: dict[str, Way], options: argparse.Namespace) -> Results:
    results: Results = {name: {} for name in ways}
    for workload in options.workloads:
        for name, way in ways.items():
            try:
                result, local = measure(way, workload, options), results.get("local", {}).get(workload)
                if local and local.device not in result.device:
                    raise Failure(f"it ran on {result.device}, but locally on {local.device}; offer one device only")
                results[name][workload] = result
                print(f"{workload}, {name}: {result}", flush=True)
                if options.trace and name.startswith("clpool"):
                    trace(way, workload, options.trace / f"{workload}-{name}.json", options)
            except Failure as failure:
                print(f"{workload}, {name}: FAILED, as {failure}", flush=True)
    return results


def is_installed(workload: str) -> bool:
    needed = WORKLOADS[workload]
    return bool(shutil.which(needed) if needed == "hashcat" else importlib.util.find_spec(needed))


def positive(word: str) -> float:
    if not float(word) > 0:
        raise ValueError
    return float(word)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench apps", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"by default all that are installed: {', '.join(WORKLOADS)}")
    add("--ways", type=lambda words: words.split(","), help=f"by default all that can run: {','.join(WAYS)}")
    add("--scale", type=positive, default=1, help="the size of the data: 1 suits a GPU, and 0.05 a CPU")
    add("--seconds", type=positive, default=2, help="of steady running")
    add("--timeout", type=positive, default=600, metavar="SECONDS", help="for each run")
    add(
        "--peer",
        metavar="COMMAND",
        help="a shell command; {} stands for the program, and {host} and {port} for the server's",
    )
    add(
        "--peer-server",
        metavar="COMMAND",
        default="",
        help="runs on the device's side of the link, at {host} and {port}",
    )
    add("--megabits", type=positive, default=1000, help="the speed of the LAN")
    add("--round-trip", type=positive, default=200, metavar="MICROSECONDS", help="of the LAN")
    add("--worker-config", type=Path, metavar="FILE", help="the worker's config.toml, in place of the defaults")
    add("--trace", type=Path, metavar="FOLDER", help="run each once more through clpool, and keep its trace there")
    options = parser.parse_args()

    lacking = {"peer": not options.peer, "peer-lan": not (options.peer and options.peer_server)}
    possible = [way for way in WAYS if not lacking.get(way)]
    if unknown := set(options.ways or []) - set(possible):
        parser.error(
            f"{unknown.pop()} is not among {','.join(possible)}; a peer needs --peer, and on the LAN --peer-server"
        )
    options.ways = [way for way in possible if way in (options.ways or possible)]
    installed = list(filter(is_installed, WORKLOADS))
    if unknown := set(options.workloads) - set(installed):
        parser.error(f"{unknown.pop()} is not among the installed workloads: {', '.join(installed)}")
    options.workloads = list(dict.fromkeys(options.workloads)) or installed
    if not options.workloads:
        parser.error("none of the applications is installed")
    return options


def main() -> None:
    options = parse_options()
    enter_own_network()
    # By an exception, so that the workers end too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    if absent := [workload for workload in WORKLOADS if not is_installed(workload)]:
        print(f"Not installed: {', '.join(absent)}")
    if options.trace:
        options.trace.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if any(way.endswith("-lan") for way in options.ways):
            stack.enter_context(cable(options.megabits, options.round_trip / 1e6))
            megabits, round_trip = measure_cable()
            print(
                f"The LAN gives plain TCP {megabits:.0f} Mbit/s, and a round trip of {round_trip * 1e6:.0f} µs",
                flush=True,
            )
        results = measure_all(
            {way: stack.enter_context(open_way(way, options, folder)) for way in options.ways}, options
        )
    print_tables(results, options.workloads)
    # That a peer cannot run an application is a result.
    if any(len(done) < len(options.workloads) for way, done in results.items() if not way.startswith("peer")):
        sys.exit(1)


if __name__ == "__main__":
    main()
