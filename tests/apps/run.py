"""Runs the checks of real applications, each through a new worker on loopback. `./dev apps` installs what they need.

An application passes if its check does, and the worker's audit log shows the kernels that applications.toml names.
"""

import argparse
import contextlib
import fnmatch
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "support"))

from nodes import BUILD, Nodes  # noqa: E402

APPLICATIONS = tomllib.loads((HERE / "applications.toml").read_text())


class Failure(Exception):
    pass


def run_check(name, prefix, environment, folder, log, timeout):
    """The check gets an empty home, so that no setting or cached binary of the user's plays a part."""
    home = folder / "check"
    for part in (".cache", ".local/share"):
        (home / part).mkdir(parents=True)
    environment = {key: value for key, value in environment.items() if not key.startswith("XDG_")}
    environment |= {"HOME": str(home), "TMPDIR": str(home), "PYTHONUNBUFFERED": "1"}
    # hashcat heeds these, but not HOME.
    environment |= {"XDG_CACHE_HOME": str(home / ".cache"), "XDG_DATA_HOME": str(home / ".local/share")}
    python = sys.executable if "pypi" in APPLICATIONS[name] else "/usr/bin/python3"
    command = [*prefix, python, HERE / f"check_{name}.py"]
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        check = subprocess.Popen(command, env=environment, cwd=home, start_new_session=True, **streams)
    try:
        if status := check.wait(timeout):
            raise Failure(f"its check ended with status {status}")
    except subprocess.TimeoutExpired:
        raise Failure(f"its check took more than {timeout} s") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(check.pid, signal.SIGKILL)
        check.wait()


def through_worker(name, folder, log, timeout):
    with Nodes(folder) as nodes:
        # hashcat allocates all the memory that it is offered, to measure it. A CPU's is the machine's own.
        worker = nodes("big").init().configure("[limits]\nmemory_share = 0.25\n").start()
        worker.clpool("allow", "--from-authors")
        author = nodes("laptop").join(worker, "author")
        prefix = [BUILD / "bin/clpool", "exec", "--publish", "--"]
        try:
            run_check(name, prefix, author.environment, folder, log, timeout)
        finally:
            audit = (worker.home / "audit.log").read_text()
            log.with_suffix(".worker.log").write_text(worker.log() + audit)
        devices = worker.status()["big"]["devices"]
    if failed := re.search(r"\tfailed\t.*\t(.*)", audit):
        raise Failure(f"a list failed on the worker: {failed[1]}")
    ran = dict(re.findall(r"\tran\t.*\t(\w+), digest \w+, on device (\d+)$", audit, re.MULTILINE))
    if missing := [pattern for pattern in APPLICATIONS[name]["kernels"] if not fnmatch.filter(ran, pattern)]:
        raise Failure(f"the worker never ran {', '.join(missing)}")
    used = sorted({devices[int(number)]["name"] for number in ran.values()})
    return f"{len(ran)} kernel{'s' * (len(ran) > 1)} on {' and '.join(used)}"


def directly(name, folder, log, timeout):
    run_check(name, [], os.environ, folder, log, timeout)
    return "without clpool"


def passes(name, way, logs, timeout):
    log = logs / f"{name}.log"
    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="clpool-app-") as folder:
            outcome, passed = way(name, Path(folder), log, timeout), True
    except Failure as failure:
        outcome, passed = f"{failure}; see {log}", False
    print(f"{name:13}{'passed' if passed else 'FAILED'}{time.monotonic() - start:5.0f} s  {outcome}")
    lines = log.read_text(errors="replace").splitlines()
    for line in dict.fromkeys(line for line in lines if "clpool: " in line) if passed else lines[-20:]:
        print(f"    {line[:300]}")
    sys.stdout.flush()
    return passed


def main():
    parser = argparse.ArgumentParser(prog="./dev apps", add_help=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(APPLICATIONS)}")
    parser.add_argument("--quick", action="store_true", help="the few that CI runs, and any that are named")
    parser.add_argument("--direct", action="store_true", help="on this machine's own driver, without clpool")
    parser.add_argument("--timeout", type=int, default=1800, metavar="SECONDS", help="for each application")
    parser.add_argument("--packages", choices=["debian", "pypi"], help="list what they need, and run nothing")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in APPLICATIONS]:
        parser.error(f"there is no application {unknown[0]}; name any of {', '.join(APPLICATIONS)}")
    quick = [name for name, application in APPLICATIONS.items() if arguments.quick and application.get("quick")]
    names = list(dict.fromkeys(quick + arguments.names or APPLICATIONS))
    if arguments.packages:
        print(*sorted({package for name in names for package in APPLICATIONS[name].get(arguments.packages, [])}))
        return 0
    # By an exception, so that the worker and the check end too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    logs = HERE.parents[1] / "build/apps/logs"
    logs.mkdir(parents=True, exist_ok=True)
    way = directly if arguments.direct else through_worker
    results = [passes(name, way, logs, arguments.timeout) for name in names]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
