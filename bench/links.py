"""Times jobs over a shaped link and over a delayed one, in a network namespace of its own. See docs/benchmarks.md."""

import argparse
import queue
import socket
import statistics
import subprocess
import threading
import time

from cable import enter_own_network
from compare import library_job_seconds
from loopback import home_environment, join, loopback_pool

WORKER_PORT = 7461
DELAY = 0.001


def plain_tcp_seconds(size: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as sender:
        receiver, _ = server.accept()
        data, room = bytes(size), bytearray(1 << 20)
        start = time.perf_counter()
        threading.Thread(target=sender.sendall, args=[data]).start()
        while size > 0:
            size -= receiver.recv_into(room)
        receiver.close()
        return time.perf_counter() - start


def shaped(gigabits: int) -> None:
    burst = f"{400 * gigabits}kb"
    tbf = ["qdisc", "replace", "dev", "lo", "root", "tbf", "rate", f"{gigabits}gbit", "burst", burst, "latency", "10ms"]
    subprocess.run(["tc", *tbf], check=True)
    size = gigabits * (16 << 20)
    with loopback_pool() as pool:
        ours = library_job_seconds(pool.user, size)
    plain = min(plain_tcp_seconds(3 * size) for _ in range(3))
    print(f"{gigabits} Gbit/s: a job moves {24 * size / ours / 1e9:.2f} Gbit/s, {plain / ours:.0%} of plain TCP")
    subprocess.run(["tc", "qdisc", "del", "dev", "lo", "root"], check=True)


def forward_late(source: socket.socket, target: socket.socket) -> None:
    waiting: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        while (item := waiting.get())[1]:
            time.sleep(max(0, item[0] - time.perf_counter()))
            target.sendall(item[1])

    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=deliver, daemon=True).start()
    while data := source.recv(1 << 20):
        waiting.put((time.perf_counter() + DELAY, data))


def start_relay(port: int) -> int:
    """Returns a port that leads to that one, late."""
    server = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            near, far = server.accept()[0], socket.create_connection(("127.0.0.1", port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=forward_late, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(server.getsockname()[1])


def round_trip_seconds() -> float:
    """Of one byte through such a relay, whose own threads add to the delay."""
    server = socket.create_server(("127.0.0.1", 0))
    near = socket.create_connection(("127.0.0.1", start_relay(server.getsockname()[1])))
    far = server.accept()[0]
    times = []
    for _ in range(100):
        start = time.perf_counter()
        near.send(b"?")
        far.send(far.recv(1))
        near.recv(1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def delayed() -> None:
    threading.excepthook = lambda _: None  # Connections end by breaking.
    round_trip = round_trip_seconds()
    with loopback_pool(WORKER_PORT) as pool:
        # A node first tries the address that worked last, which is that of its link.
        far = home_environment(pool.folder / "far")
        join(far, "far", pool.worker, "--address", f"127.0.0.1:{start_relay(WORKER_PORT)}")
        for size in (4096, 65536):
            trips = library_job_seconds(far, size) / round_trip
            print(f"{DELAY * 1e3:g} ms each way: a job of 3 x {size} bytes takes {trips:.2f} round trips")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench links", description=__doc__)
    parser.add_argument("gigabits", type=int, nargs="*", default=[1])
    options = parser.parse_args()
    enter_own_network()
    for gigabits in options.gigabits:
        shaped(gigabits)
    delayed()


if __name__ == "__main__":
    main()
