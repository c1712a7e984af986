"""What the OpenCL driver's transfers put on a link of 1 Gbit/s, and that they arrive intact."""

import json
import struct
import sys
import types

import pytest
import wire
from namespaces import Lan, why_unavailable
from nodes import Nodes

pytest.importorskip("pyopencl")

# `cost(name, size, action)` notes the bytes that cross the cable for the action, as a share of `size`.
PRELUDE = """
import atexit, json, numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
random, costs, MIB = np.random.default_rng(1), {}, 1 << 20
atexit.register(lambda: print(json.dumps(costs)))

def on_wire():
    counts = next(line for line in open("/proc/net/dev") if "eth0:" in line).split(":")[1].split()
    return int(counts[0]) + int(counts[8])

def cost(name, size, action):
    queue.finish()
    before = on_wire()
    action()
    queue.finish()
    costs[name] = (on_wire() - before) / size

def noise(size):
    return random.integers(0, 256, size, np.uint8)

def buffer(size):
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)

def write(target, values):
    cl.enqueue_copy(queue, target, values)

def check(source, values):
    back = np.zeros_like(values)
    cl.enqueue_copy(queue, back, source)
    assert back.tobytes() == values.tobytes()

def learn_the_link():
    for _ in range(2):
        values, target = noise(4 * MIB), buffer(4 * MIB)
        write(target, values)
        check(target, values)
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    with Lan() as lan, Nodes(tmp_path_factory.mktemp("slow")) as nodes:
        near, far = lan.add_host(), lan.add_host()
        for host in near, far:
            host.run("tc qdisc add dev eth0 root tbf rate 1gbit burst 128kb latency 50ms")
        big = nodes("big", far).init().start()
        yield types.SimpleNamespace(
            big=big, laptop=nodes("laptop", near).join(big), other=nodes("other", near).join(big)
        )


def costs(node, script):
    return json.loads(node.clpool("exec", "--", sys.executable, "-c", PRELUDE + script).stdout)


def assert_below(found, **limits):
    assert all(found[name] < limit for name, limit in limits.items()), found


def test_data_travels_packed_both_ways(pool):
    script = """
def camera(size):
    return random.poisson(1000, size // 2).astype(np.uint16)

def photo(size):
    return random.integers(-7, 8, (size // 3, 3)).cumsum(0).astype(np.uint8)

def labels(size):
    return random.integers(0, 1000, size // 1024, np.uint32).repeat(256)

def both_ways(name, arrays):
    target, size = buffer(arrays[0].nbytes), sum(values.nbytes for values in arrays)
    cost(name + "_up", size, lambda: [write(target, values) for values in arrays])
    cost(name + "_down", size, lambda: [check(target, arrays[-1]) for _ in arrays])

both_ways("first", [labels(16 * MIB)])
for make in camera, photo, labels, noise:
    both_ways(make.__name__, [make(3 * MIB + 6)])
both_ways("medium", [camera(100_000) for _ in range(10)])
"""
    found = costs(pool.laptop, script)
    # The plain megabytes in which a session learns its link.
    assert found["first_up"] < 0.4, found
    for name, limit in {"camera": 0.56, "photo": 0.58, "labels": 0.05, "noise": 1.08, "medium": 0.56}.items():
        assert max(found[f"{name}_up"], found[f"{name}_down"]) < limit, (name, found)


def test_only_the_changed_part_of_a_buffer_is_sent(pool):
    script = """
learn_the_link()
values, target = noise(8 * MIB + 5), buffer(8 * MIB + 5)
write(target, values)
cost("again", values.size, lambda: write(buffer(values.size), values))

# The device's bytes are no longer those that were sent.
cl.enqueue_fill_buffer(queue, target, np.uint8(7), 0, values.size)
values[::400_000] += 1
cost("rewritten", values.size, lambda: write(target, values))
check(target, values)

# Nor has this session ever sent these.
rows = noise(999)
write(target, rows)
for step in range(13):
    cl.enqueue_copy(queue, target, target, byte_count=999 << step, src_offset=0, dst_offset=999 << step)
values[: 999 << 13] = np.tile(rows, 1 << 13)

def change_through_map():
    mapped, _ = cl.enqueue_map_buffer(queue, target, cl.map_flags.READ | cl.map_flags.WRITE, 0, values.shape, np.uint8)
    assert (mapped == values).all()
    mapped[MIB : MIB + 50_000] = values[MIB : MIB + 50_000] = noise(50_000)
    cost("unmapped", values.size, lambda: mapped.base.release(queue))

change_through_map()
check(target, values)

# Both ways, after a change on the device.
values = noise(values.size)
write(target, values)
change_through_map()
cl.enqueue_copy(queue, target, target, byte_count=9000, src_offset=0, dst_offset=5 * MIB)
values[5 * MIB : 5 * MIB + 9000] = values[:9000]
cost("mapped_again", values.size, change_through_map)
check(target, values)
"""
    assert_below(costs(pool.laptop, script), again=0.01, rewritten=0.03, unmapped=0.015, mapped_again=0.025)


WEIGHTS = """
random = np.random.default_rng(2)
layers, made = [noise(size) for size in (3 * MIB + 1, MIB, 300_000)], []

def load():
    made.append(cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=layers[0]))
    cl.enqueue_migrate_mem_objects(queue, made)
    made.extend(buffer(layer.size) for layer in layers[1:])
    write(made[1], layers[1])
    mapped, _ = cl.enqueue_map_buffer(queue, made[2], cl.map_flags.WRITE_INVALIDATE_REGION, 0, 300_000, np.uint8)
    mapped[:] = layers[2]
    mapped.base.release(queue)

cost("weights", sum(layer.size for layer in layers), load)
for target, layer in zip(made, layers):
    check(target, layer)
"""
STREAM = """
for _ in range(8):
    write(made[1], noise(MIB))
"""


def test_weights_are_sent_once(pool):
    def restart_and_list():
        pool.big.stop()
        pool.big.start()
        return set(pool.big.home.glob("cache/contents-1/*-*-*"))

    before = restart_and_list()
    assert costs(pool.laptop, WEIGHTS + STREAM)["weights"] > 1
    entries = sorted(restart_and_list() - before)
    assert sum(entry.stat().st_size for entry in entries) < 5 << 20, "a stream is not cached"
    assert costs(pool.laptop, WEIGHTS)["weights"] < 0.02

    entries[0].unlink()
    entries[1].write_bytes(entries[1].read_bytes()[:-100])
    entries[2].write_bytes(bytes(8) + entries[2].read_bytes()[8:])
    assert 0.02 < costs(pool.laptop, WEIGHTS)["weights"] < 0.3
    assert costs(pool.other, WEIGHTS)["weights"] > 1, "a cache is private to its member"


def test_a_packed_payload_cannot_outgrow_its_list(worker, client):
    packed = 1 << 31
    # One plane, as a zstd frame whose only block repeats a byte 100,000 times.
    plane = bytes.fromhex("28b52ffd0058") + (100_000 << 3 | 3).to_bytes(3, "little") + b"x"
    body = b"\0" + struct.pack("<I", len(plane)) + plane
    create = wire.on_buffer(wire.CREATE, 1, wire.field(2, 100) + wire.field(3, 15) + wire.field(4, 7))
    request = wire.field(1, create + wire.on_buffer(wire.WRITE, 1, wire.field(3, 100)))
    with wire.Caller(wire.tls_context(client), worker.address) as caller:
        caller.send(wire.hello(wire.SESSION, wire.field(3, 1)))
        caller.receive()
        caller.send(wire.header(len(request), packed | 100) + request + struct.pack("<II", 100, len(body)) + body)
        assert b"malformed packed bytes" in caller.receive()
