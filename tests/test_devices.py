"""What every driver must get right, through a worker. `./dev drivers` runs these on each one."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from nodes import Nodes

pytest.importorskip("pyopencl")

GENERATED = int(os.environ.get("CLPOOL_GENERATED_KERNELS", 20))
FIRST_SEED = int(os.environ.get("CLPOOL_FIRST_SEED", 0))
PRELUDE = """
import numpy as np, pyopencl as cl
device = cl.get_platforms()[0].get_devices()[0]
queue = cl.CommandQueue(cl.Context([device]))
def upload(array): return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
def download(buffer):
    array = np.empty(buffer.size // 4, np.int32)
    cl.enqueue_copy(queue, array, buffer)
    return array
def build(text): return cl.Program(queue.context, text).build(cache_dir=False).all_kernels()[0]
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("device")) as nodes:
        node = nodes("big").init().start()
        node.clpool("allow", "--from-authors")
        yield node


@pytest.fixture(scope="module")
def device(node):
    return node.status()["big"]["devices"][0]


def host_program(node, script, **options):
    return node.clpool("exec", "--publish", "--", sys.executable, "-c", PRELUDE + script, **options)


def run(node, text, *words, **options):
    (node.folder / "k.cl").write_text(text)
    return node.clpool("run", "k.cl", "--publish", *words, **options)


def test_the_device_passes_the_gate(device):
    print(device["name"], device["problem"])
    assert "conformance suite" not in device["problem"]


def test_generated_kernels_are_right_and_stay_in_their_buffers(node, device):
    def run_some(first):
        count = min(20, FIRST_SEED + GENERATED - first)
        program = Path(__file__).parent / "support" / "run_group_kernels.py"
        return json.loads(node.clpool("exec", "--publish", "--", sys.executable, program, first, count).stdout)

    with ThreadPoolExecutor(min(os.cpu_count(), 8)) as threads:
        results = list(threads.map(run_some, range(FIRST_SEED, FIRST_SEED + GENERATED, 20)))
    assert all(result["platform"] == "clpool" and device["name"] in result["device"] for result in results)
    seeds = {kind: [seed for result in results for seed in result[kind]] for kind in ("wrong", "outside", "refused")}
    right = sum(result["right"] for result in results)
    print(f"{device['name']}: {right} of {GENERATED} right; {seeds}")
    assert (seeds["wrong"], seeds["outside"]) == ([], [])
    assert right > 0.98 * GENERATED


@pytest.mark.parametrize("barrier", ["", "barrier(CLK_LOCAL_MEM_FENCE);"], ids=["alone", "across a barrier"])
@pytest.mark.parametrize("words", [3000, 20_000])
def test_large_private_arrays_work_in_the_group_that_is_chosen_or_reported(node, words, barrier):
    text = f"""kernel void k(global int* x, int n) {{
      int own[{words}], i = get_global_id(0);
      for (int k = 0; k < n; ++k) own[k] = k * i;
      {barrier}
      x[i] = own[x[i] % n];
    }}"""
    host_program(
        node,
        f"""
kernel = build({text!r})
largest = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device)
for items, group in (2 * largest, (largest,)), (1001, None):
    x = np.arange(items, dtype=np.int32)
    buffer = upload(x)
    kernel(queue, (items,), group, buffer, np.int32(50))
    assert (download(buffer) == x % 50 * x).all()
""",
    )


def test_a_name_of_any_length_works(node):
    for name in ("k" * 300, "k" * 100_000, "größe$"):
        run(
            node,
            f"kernel void {name}(global int* x) {{ int {name}[2] = {{7}}; *x = {name}[*x]; }}",
            "--global",
            1,
            "x=zeros:1",
            "--out",
            "x=x.npy",
        )
        assert np.load(node.folder / "x.npy").tolist() == [7]


def test_a_kernel_may_use_the_devices_room_for_parameters(node):
    host_program(
        node,
        """
for pointers in 48, min(device.max_parameter_size // 8 - 8, 250):
    used = [*range(0, pointers, 16), pointers - 1]
    parameters = "".join(f", global int* p{i}" for i in range(pointers))
    stores = "".join(f"p{i}[get_global_id(0)] += {i} * wide.w + narrow + tile[0];" for i in used)
    kernel = build(f"kernel void k(int4 wide, local int* tile{parameters}, char narrow) {{ {stores} }}")
    buffers = [upload(np.full(4, 100, np.int32)) for _ in range(pointers)]
    for narrow in 1, 2:
        kernel(queue, (4,), (2,), np.arange(4, dtype=np.int32), cl.LocalMemory(4), *buffers, np.int8(narrow))
    assert [download(buffers[i]).tolist() for i in used] == [[103 + 6 * i] * 4 for i in used]
""",
    )


def test_a_kernel_with_checks_may_use_all_of_local_memory(node):
    host_program(
        node,
        """
kernel = build("kernel void k(global int* x, local int* t) { t[x[0]] = 5; barrier(1); x[0] = t[x[0]] + t[x[1]]; }")
words = device.local_mem_size // 4 - kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
x = upload(np.array([words - 9, words], np.int32))
kernel(queue, (1,), (1,), x, cl.LocalMemory(4 * words - (32 if device.type & cl.device_type.GPU else 0)))
assert download(x)[0] == 5
""",
    )


@pytest.mark.parametrize(("kind", "feature"), [("double", "fp64"), ("half", "fp16")])
def test_a_missing_float_type_is_named(node, device, kind, feature):
    text = f"""#pragma OPENCL EXTENSION cl_khr_{feature} : enable
      kernel void k(global int* x) {{ {kind} y = x[0] + 7; x[0] = y / 2 * 4; }}"""
    status = 0 if device[feature] else 1
    by_command = run(node, text, "--global", 1, "x=zeros:1", "--out", "x=x.npy", status=status)
    script = f"x = upload(np.zeros(1, np.int32)); build({text!r})(queue, (1,), None, x); assert download(x)[0] == 14"
    by_driver = host_program(node, script, status=status)
    if device[feature]:
        assert np.load(node.folder / "x.npy").tolist() == [14]
    else:
        assert all(f"({feature}), which" in result.stderr for result in (by_command, by_driver)), by_driver.stderr


def test_a_long_loop_runs_to_its_end_or_fails_the_job(node, device):
    text = "kernel void k(global uint* x, uint n) { uint y = 0; for (uint i = 0; i < n; ++i) y = y * y + i; *x = y; }"
    for rounds in 1000, 200_000:
        cut = rounds > 1000 and "ends long loops" in device["problem"]
        words = ["--global", 1, "x=zeros:1", f"n={rounds}", "--oob", "zero", "--out", "x=x.npy"]
        result = run(node, text, *words, status=int(cut))
        expected = 0
        for i in range(rounds):
            expected = (expected * expected + i) % 2**32
        assert "ended a loop early" in result.stderr if cut else np.load(node.folder / "x.npy")[0] == expected


def test_items_that_return_before_a_barrier_stay_returned(node, device):
    text = """kernel void k(global int* x, int n) {
      local int tile[8];
      const int i = get_global_id(0), l = get_local_id(0);
      if (i >= n) return;
      tile[l] = i;
      barrier(CLK_LOCAL_MEM_FENCE);
      x[i] = tile[l / 2] + 1;
    }"""
    run(node, text, "--global", 16, "--local", 8, "x=zeros:16", "n=11", "--out", "x=x.npy")
    assert np.load(node.folder / "x.npy").tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 9, 9, 10, 0, 0, 0, 0, 0]


def test_a_refused_kernel_says_why_and_leaves_the_others(node):
    (node.folder / "two.cl").write_text(
        "kernel void forged(global long* x) { *(global int*)x[0] = 1; }\nkernel void sound(global int* x) { *x = 7; }"
    )
    allowed = node.clpool("allow", "two.cl")
    assert "two.cl:1" in allowed.stdout + allowed.stderr
    node.clpool("run", "sound", "--global", 1, "x=zeros:1", "--out", "x=x.npy")
    assert np.load(node.folder / "x.npy").tolist() == [7]
    assert "made from an integer" in node.refused("run", "forged", "--global", 1, "x=zeros:1")
