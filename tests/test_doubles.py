"""`--f64` through a worker that has no doubles. If its driver has them, support/faulty_driver.cpp hides them."""

import sys

import numpy as np
import pytest
from jobs import Desk, assert_same, assert_says
from nodes import BUILD, OCLGRIND, SANITIZED, Nodes

pytestmark = pytest.mark.skipif(SANITIZED, reason="a preloaded driver would come before the sanitizer")

SOURCE = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void root(global double* x, double a) { x[get_global_id(0)] = sqrt(x[get_global_id(0)]) / a + 0.1; }
kernel void tenth(global float* x) { x[get_global_id(0)] *= 0.1; }
#ifdef cl_khr_fp64
kernel void optional(global double* x) { x[get_global_id(0)] /= 3; }
#endif
"""
JOB = """
f64 = "emulate"
buffers = { x = "x.npy" }
steps = [{ kernel = "wide.cl:root", global = [256], args = { x = "x", a = 0.3 }, repeat = 2 }]
outputs = { x = "result.npy" }
"""
DOUBLES = np.random.default_rng(13).random(256) * 1000
FLOATS = DOUBLES.astype(np.float32)


def root(x):
    return np.sqrt(x) / 0.3 + 0.1


@pytest.fixture(scope="module")
def lean(tmp_path_factory):
    with Nodes(tmp_path_factory.mktemp("doubles")) as nodes:
        node = nodes("lean").init()
        hidden = {"LD_PRELOAD": str(BUILD / "tests/faulty_driver.so"), "FAULTY_NO_FP64": "1"}
        node.start(env=node.environment | hidden)
        assert not any(device["fp64"] for device in node.status()["lean"]["devices"])
        (node.folder / "wide.cl").write_text(SOURCE)
        node.clpool("allow", "wide.cl", "--from-authors")
        yield node


@pytest.fixture
def desk(lean, tmp_path):
    (tmp_path / "wide.cl").write_text(SOURCE)
    return Desk(lean, tmp_path)


def test_declared_doubles_are_refused_until_emulated(desk):
    for words in [], ["--f64", "native"]:
        assert_says(desk.refused("root", 256, "x", *words, x=DOUBLES, a=0.3), "needs doubles (fp64)", "--f64 emulate")
    assert_same(desk.run("root", 256, "x", "--f64", "emulate", x=DOUBLES, a=0.3), root(DOUBLES))


def test_a_constant_is_a_float_unless_doubles_are_emulated(desk):
    narrow, wide = FLOATS * np.float32(0.1), (FLOATS.astype(np.float64) * 0.1).astype(np.float32)
    assert (narrow != wide).any()
    assert_same(desk.run("tenth", 256, "x", x=FLOATS), narrow)
    assert_same(desk.run("tenth", 256, "x", "--f64", "emulate", x=FLOATS), wide)


def test_strict_floats_refuse_a_narrowed_constant(desk, lean):
    if not lean.status()["lean"]["devices"][0]["strict_floats"]:
        pytest.skip("the device has no strict floats")
    assert_says(desk.refused("tenth", 256, "x", "--float", "strict", x=FLOATS), "write 0.5f", "--f64 emulate")
    result = desk.run("tenth", 256, "x", "--float", "strict", "--f64", "emulate", x=FLOATS)
    assert_same(result, (FLOATS.astype(np.float64) * 0.1).astype(np.float32))


def test_a_kernel_under_ifdef_is_listed_and_runs_when_emulated(desk):
    assert "optional" in desk.clpool("kernels").stdout
    assert_says(desk.refused("optional", 256, "x", x=DOUBLES), "--f64 emulate")
    assert_same(desk.run("optional", 256, "x", "--f64", "emulate", x=DOUBLES), DOUBLES / 3)


def test_an_emulated_kernel_stays_in_its_buffer(desk):
    assert_says(desk.refused("root", 257, "x", "--f64", "emulate", x=DOUBLES, a=0.3), "out of bounds")


def test_a_job_file_emulates_unless_overridden(desk):
    (desk / "wide.cl").write_text(SOURCE.replace("root", "job_root").split("kernel void tenth")[0])
    (desk / "job.toml").write_text(JOB.replace("root", "job_root"))
    np.save(desk / "x.npy", DOUBLES)
    assert_says(desk.clpool("run", "job.toml", status=1).stderr, "not allowed")
    desk.clpool("allow", "wide.cl")
    desk.clpool("run", "job.toml")
    assert_same(desk.load("result.npy"), root(root(DOUBLES)))
    assert_says(desk.clpool("run", "job.toml", "--f64", "native", status=1).stderr, "needs doubles (fp64)")


@pytest.mark.skipif(not OCLGRIND.exists(), reason="needs Oclgrind")
def test_the_reference_interpreter_emulates_too(desk):
    assert_same(desk.run("wide.cl:root", 256, "x", "--f64", "emulate", "--verify", x=DOUBLES, a=0.3), root(DOUBLES))


def test_map_emulates(desk):
    for index in range(3):
        np.save(desk / f"in{index}.npy", DOUBLES + index)
    words = ["--global", 256, "a=0.3", "--each", "x", "in0.npy", "in1.npy", "in2.npy", "--out", "x=out/{stem}.npy"]
    desk.clpool("map", "root", "--f64", "emulate", *words)
    for index in range(3):
        assert_same(desk.load(f"out/in{index}.npy"), root(DOUBLES + index))


def test_another_word_is_refused(desk):
    (desk / "job.toml").write_text(JOB.replace("emulate", "fast"))
    for words in (
        ["run", "job.toml"],
        ["run", "root", "--global", 1, "--f64", "fast"],
        ["exec", "--f64", "fast", "true"],
    ):
        result = desk.clpool(*words, status=None)
        assert result.returncode != 0 and "native or emulate" in result.stderr, result.stderr


def test_pyopencl_has_doubles_only_when_they_are_emulated(desk):
    pytest.importorskip("pyopencl")
    np.save(desk / "x.npy", DOUBLES)
    script = """
import numpy as np, pyopencl as cl, pyopencl.array, pyopencl.characterize
device = cl.get_platforms()[0].get_devices()[0]
queue = cl.CommandQueue(cl.Context([device]))
print(cl.characterize.has_double_support(device))
program = cl.Program(queue.context, open("wide.cl").read()).build(cache_dir=False)
program.tenth(queue, (1,), None, cl.Buffer(queue.context, 0, 4)).wait()
print("floats ran")
x = cl.array.to_device(queue, np.load("x.npy"))
cl.Kernel(program, "root")(queue, x.shape, None, x.data, np.float64(0.3))
assert device.double_fp_config and device.preferred_vector_width_double
np.save("result.npy", (x * x).get())
"""
    command = ["--publish", "--", sys.executable, "-c", script]
    options = {"cwd": desk.folder, "env": desk.node.environment | {"XDG_CACHE_HOME": str(desk / "cache")}}
    native = desk.node.clpool("exec", *command, status=1, **options)
    assert native.stdout == "False\nfloats ran\n"
    assert_says(native.stderr, "needs doubles (fp64)", "--f64 emulate")
    assert desk.node.clpool("exec", "--f64", "emulate", *command, **options).stdout == "True\nfloats ran\n"
    assert_same(desk.load("result.npy"), root(DOUBLES) ** 2)
