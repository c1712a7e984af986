"""A link with a speed and a delay between two network namespaces. It needs no netem: a process carries the packets from
one TUN device to another."""

import contextlib
import fcntl
import multiprocessing
import os
import select
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

NEAR_ADDRESS = "192.0.2.1"
FAR_ADDRESS = "192.0.2.2"
FAR_SIDE = ["ip", "netns", "exec", "far"]
"""Before a command, runs it at the other end of the cable."""
# Jumbo frames, as one process could not carry a gigabit in small ones.
MTU = 9000
SWITCH_BUFFER_SECONDS = 0.02
# A sleep is less exact than the delay, so it sleeps only on a link that has been quiet for this long.
QUIET_SECONDS = 0.02
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def enter_own_network() -> None:
    """Starts this script again in namespaces of its own, unless it is there already."""
    if os.environ.get("CLPOOL_BENCH_NAMESPACE") != str(os.getpid()):
        os.environ["CLPOOL_BENCH_NAMESPACE"] = str(os.getpid())
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", *as_root, "--net", "--mount", sys.executable, *sys.argv])
    os.environ["PATH"] += ":/usr/sbin"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@dataclass
class Wire:
    """One direction."""

    source: int
    target: int
    bytes_per_second: float
    delay: float
    free_at: float = 0
    packets: deque[tuple[float, bytes]] = field(default_factory=deque)

    def take(self) -> None:
        packet, now = os.read(self.source, MTU), time.perf_counter()
        if self.free_at - now < SWITCH_BUFFER_SECONDS:
            self.free_at = max(self.free_at, now) + len(packet) / self.bytes_per_second
            self.packets.append((self.free_at + self.delay, packet))

    def deliver(self) -> None:
        while self.packets and self.packets[0][0] <= time.perf_counter():
            # A device that is down loses the packet.
            with contextlib.suppress(OSError):
                os.write(self.target, self.packets.popleft()[1])


def carry(wires: list[Wire], parent: int) -> None:
    by_source = {wire.source: wire for wire in wires}
    while True:
        quiet = all(not wire.packets and time.perf_counter() > wire.free_at + QUIET_SECONDS for wire in wires)
        if quiet and os.getppid() != parent:
            return
        ready = select.select(by_source, [], [], 1 if quiet else 0)[0]
        for source in ready:
            by_source[source].take()
        for wire in wires:
            wire.deliver()
        if not ready:
            os.sched_yield()


def open_tun(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return device


@contextlib.contextmanager
def cable(megabits: float, round_trip_seconds: float) -> Iterator[None]:
    """After `enter_own_network`. This process is then at NEAR_ADDRESS."""
    near, far = open_tun("cable0"), open_tun("cable1")
    script = f"""
        mount -t tmpfs tmpfs /run
        ip netns add far
        ip link set cable1 netns far
        ip address add {NEAR_ADDRESS}/24 dev cable0
        ip link set cable0 up mtu {MTU}
        ip -n far address add {FAR_ADDRESS}/24 dev cable1
        ip -n far link set cable1 up mtu {MTU}
        ip -n far link set lo up
    """
    subprocess.run(["sh", "-ec", script], check=True)
    wires = [Wire(one, other, megabits * 1e6 / 8, round_trip_seconds / 2) for one, other in [(near, far), (far, near)]]
    carrier = multiprocessing.get_context("fork").Process(target=carry, args=[wires, os.getpid()])
    carrier.start()
    try:
        yield
    finally:
        carrier.kill()
        carrier.join()


def measure_cable() -> tuple[float, float]:
    """Its megabits a second and its round trip in seconds, as plain TCP finds them."""
    size = 16 << 20
    echo = f"""if True:
        import socket, sys
        link = socket.create_connection(("{NEAR_ADDRESS}", int(sys.argv[1])))
        while link.recv(1) == b"?":
            link.send(b"!")
        link.sendall(bytes({size}))
    """
    with socket.create_server((NEAR_ADDRESS, 0)) as server:
        server.settimeout(30)
        with subprocess.Popen([*FAR_SIDE, sys.executable, "-c", echo, str(server.getsockname()[1])]):
            with server.accept()[0] as link:
                times = []
                for _ in range(200):
                    start = time.perf_counter()
                    link.send(b"?")
                    link.recv(1)
                    times.append(time.perf_counter() - start)
                start = time.perf_counter()
                link.send(b".")
                while link.recv(1 << 20):
                    pass
                return 8e-6 * size / (time.perf_counter() - start), statistics.median(times)
