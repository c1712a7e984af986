"""The OpenCL driver and `clpool exec`, with unchanged programs and real workers."""

import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from nodes import BUILD, PATIENCE, ROOT, SANITIZED, Nodes, for_outside_program

DRIVER = BUILD / "lib" / "libclpool-icd.so"
PYOPENCL = importlib.util.find_spec("pyopencl")
PYOPENCL_TESTS = Path("/usr/share/doc/python-pyopencl-doc/examples")
needs_pyopencl = pytest.mark.skipif(not PYOPENCL, reason="PyOpenCL is not installed")

PRELUDE = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
"""


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def own_cache(node, name="cache"):
    """An environment in which PyOpenCL keeps its binaries in the node's folder."""
    return {**node.environment, "XDG_CACHE_HOME": str(node.folder / name)}


def python(node, script, *flags, **options):
    return node.clpool("exec", *flags, "--", sys.executable, "-c", script, **{"env": own_cache(node), **options})


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    """An author in a pool of two workers that take authors' kernels."""
    with Nodes(tmp_path_factory.mktemp("driver")) as nodes:
        big = nodes("big").init().start()
        for worker in (big, nodes("small").join(big, "worker").start()):
            worker.clpool("allow", "--from-authors")
        yield nodes("laptop").join(big, "author")


def test_the_api(author):
    author.clpool("exec", "--publish", "--", BUILD / "tests" / "opencl")


def test_clinfo_gets_every_answer_and_the_true_limits(author):
    def answers(text, query):
        return set(re.findall(rf"{query} +(.+)", text))

    elsewhere = {**author.environment, "OCL_ICD_FILENAMES": "libpocl.so.2"}
    pool = author.clpool("exec", "--publish", "--", installed("clinfo"), "--raw", env=elsewhere).stdout
    own = subprocess.run(["clinfo", "--raw"], capture_output=True, text=True, check=True).stdout
    assert answers(pool, "CL_PLATFORM_NAME") == {"clpool"}
    assert not re.search(r": error -?\d+|size mismatch", pool)
    for query in ["CL_DEVICE_NAME", "CL_DEVICE_LOCAL_MEM_SIZE", "CL_DEVICE_MAX_WORK_ITEM_SIZES"]:
        assert answers(pool, query) and answers(pool, query) <= answers(own, query)
    assert answers(pool, "CL_DRIVER_VERSION") <= {f"{each} clpool" for each in answers(own, "CL_DRIVER_VERSION")}
    one = author.clpool("exec", "--publish", "--on", "small", "--", "clinfo", "--raw").stdout
    assert {version.split()[-1] for version in answers(one, "CL_DEVICE_VERSION")} == {"small"}


def test_clblast(author):
    report = author.clpool("exec", "--publish", "--on", "big", "--", installed("clblast_test_xaxpy"), "-q").stdout
    assert re.search(r"[1-9]\d* test\(s\) passed", report)
    assert set(re.findall(r"(\d+) test\(s\) failed", report)) == {"0"}


@needs_pyopencl
def test_pyopencl_own_tests(author):
    if not (PYOPENCL_TESTS / "test_wrapper.py").exists():
        pytest.skip("PyOpenCL's tests are not installed")
    environment = {**own_cache(author), "PYOPENCL_TEST": "clpool:0", "PYTHONDONTWRITEBYTECODE": "1"}
    files = [PYOPENCL_TESTS / name for name in ("test_wrapper.py", "test_enqueue_copy.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", *files]
    report = author.clpool("exec", "--publish", "--on", "big", "--", *command, env=environment).stdout
    assert int(re.search(r"(\d+) passed", report)[1]) >= 40
    # One skips for a format that PoCL itself lacks.
    assert not re.search(r"images not supported|no image support", report)


@needs_pyopencl
def test_the_documented_example(author):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    check = "\nnp.testing.assert_allclose(result, 2 * np.sin(x) + 1, atol=1e-5); print(queue.device.version)"
    assert "on big" in python(author, example + check, "--publish", "--on", "big").stdout


@needs_pyopencl
def test_printf_and_reports_reach_the_terminal(author):
    script = """
program = cl.Program(context, 'kernel void k(global int* p) { printf("got %d\\\\n", p[9]); }').build()
for _ in range(2):
    program.k(queue, (1,), None, cl.Buffer(context, 0, 4)).wait()
"""
    result = python(author, PRELUDE + script, "--publish")
    assert result.stdout == "got 0\n" * 2
    assert result.stderr.count('k read "p" out of bounds') == 1


@needs_pyopencl
def test_a_script_is_refused_allowed_once_and_runs_from_another_install(nodes):
    worker = nodes("big").init().start()
    user = nodes("laptop").join(worker)
    source = "#include <pyopencl-complex.h>\nkernel void k(global float* p) { *p = cfloat_abs(cfloat_new(3, 4)); }"
    script = f"""{PRELUDE}
out = np.zeros(1, np.float32)
buffer = cl.Buffer(context, 0, 4)
cl.Program(context, {source!r}).build().k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, out, buffer)
print(round(out[0]), cl.__file__)
"""
    refusal = python(user, script, "--publish", status=1).stderr
    assert "could not be published" in refusal
    (command,) = set(re.findall(r"^ +clpool (allow .*)", refusal, re.M))
    words = shlex.split(command)
    assert Path(words[1]).read_text() == source
    worker.clpool(*words)

    packages = user.folder / "packages"
    shutil.copytree(Path(PYOPENCL.origin).parent, packages / "pyopencl")
    environment = {**own_cache(user, "empty"), "PYTHONPATH": str(packages)}
    # The second run starts from PyOpenCL's cached binary.
    for _ in range(2):
        assert python(user, script, env=environment).stdout.startswith(f"5 {packages}")
    worker.clpool("disallow", "k")
    assert "not allowed" in python(user, script, env=environment, status=1).stderr


@needs_pyopencl
def test_includes_named_by_a_macro_and_an_absolute_path(nodes):
    worker = nodes("big").init().start()
    user = nodes("laptop").join(worker, "author")
    headers = user.folder / "headers"
    headers.mkdir()
    (headers / "factor.h").write_text("#define FACTOR 6\n")
    (headers / "base.h").write_text('#include "factor.h"\n#define VALUE (FACTOR * N)\n')
    script = f"""{PRELUDE}
import os
source = "#include PATH(base.h)\\nkernel void k(global int* p) {{ *p = VALUE; }}"
options = ["-DTEXT(x)=#x", "-DPATH(x)=TEXT({headers}/x)", "-DN=" + os.environ["N"]]
out, buffer = np.zeros(1, np.int32), cl.Buffer(context, 0, 4)
cl.Program(context, source).build(options, cache_dir=False).k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, out, buffer)
print(out[0])
"""

    def attempt(n, *flags, **options):
        return python(user, script, *flags, env={**own_cache(user), "N": str(n)}, **options)

    (command,) = set(re.findall(r"^ +clpool (allow .*)", attempt(7, status=1).stderr, re.M))
    # The owner's machine does not have the headers.
    hidden = headers.rename(user.folder / "hidden")
    worker.clpool(*shlex.split(command))
    hidden.rename(headers)
    assert attempt(7).stdout == "42\n"
    (headers / "factor.h").write_text("#define FACTOR 5\n")
    assert "not allowed" in attempt(7, status=1).stderr
    worker.clpool("allow", "--from-authors")
    assert attempt(3, "--publish").stdout == "15\n"


@needs_pyopencl
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_gives_errors(nodes, blow):
    worker = nodes("big").init().start()
    script = f"""{PRELUDE}
import os
host = np.ones(4, np.int32)
buffer = cl.Buffer(context, 0, 16)
cl.enqueue_copy(queue, buffer, host)
os.kill({worker.daemon.pid}, {int(blow)})
marker = cl.enqueue_marker(queue)
read, map_it = lambda: cl.enqueue_copy(queue, host, buffer), lambda: cl.enqueue_map_buffer(queue, buffer, 1, 0, 4, "i4")
for call in (read, map_it, marker.wait, queue.finish):
    try:
        call()
    except cl.Error as error:
        print(error.code)
"""
    result = python(nodes("laptop").join(worker), script)
    assert result.stdout.split() == ["-5", "-5", "-14", "-5"]
    assert "the session on big has ended" in result.stderr


@needs_pyopencl
def test_a_linked_program_is_refused_reviewed_elsewhere_and_allowed(nodes):
    worker = nodes("big").init().start()
    user = nodes("laptop").join(worker)
    script = f"""{PRELUDE}
from pathlib import Path
def unit(text, header, options):
    Path("h.h").write_text(header)
    program = cl.Program(context, '#include "h.h"\\n' + text).compile(options)
    Path("h.h").unlink()
    return program
helper = unit("int f(void) {{ return A * N; }}", "#define A 2", ["-DN=10"])
main = unit("int f(void); kernel void k(global int* p) {{ *p = f() + A * N; }}", "#define A 3", ["-DN=1"])
out, buffer = np.zeros(1, np.int32), cl.Buffer(context, 0, 4)
cl.link_program(context, [helper, main]).k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, out, buffer)
print(out[0])
"""
    (listed,) = set(re.findall(r"^ +clpool allow (.*)", python(user, script, status=1).stderr, re.M))
    review = Path(shutil.move(Path(listed).parent, worker.folder / "review"))
    assert (review / "2/include/h.h").read_text() == "#define A 3"
    worker.clpool("allow", "review/program.cllink")
    assert python(user, script).stdout == "23\n"


@needs_pyopencl
def test_a_cached_binary_works_on_another_worker_or_is_refused_at_once(nodes):
    big = nodes("big").init().start()
    small = nodes("small").join(big, "worker").start()
    user = nodes("laptop").join(big)
    source = user.folder / "k.cl"
    source.write_text("kernel void k(global int* p) { *p = 6 * 7; }")
    big.clpool("allow", source)
    save = "open('k.bin', 'wb').write(cl.Program(context, open('k.cl').read()).build().binaries[0])"
    python(user, PRELUDE + save, "--on", "big")
    load = f"""{PRELUDE}
try:
    program = cl.Program(context, context.devices, [open("k.bin", "rb").read()])
except cl.Error as error:
    raise SystemExit(print(error.routine, error.code))
out, buffer = np.zeros(1, np.int32), cl.Buffer(context, 0, 4)
program.build().k(queue, (1,), None, buffer)
cl.enqueue_copy(queue, out, buffer)
print(out[0])
"""
    source.unlink()
    refusal = python(user, load, "--on", "small")
    assert refusal.stdout == "clCreateProgramWithBinary -42\n"
    (command,) = re.findall(r"^ +clpool (allow .*)", refusal.stderr, re.M)
    small.clpool(*shlex.split(command))
    assert python(user, load, "--on", "small").stdout == "42\n"

    elsewhere = nodes("elsewhere").init().start()
    elsewhere.clpool("allow", "--from-authors")
    shutil.copy(user.folder / "k.bin", elsewhere.folder)
    assert python(elsewhere, load, "--publish").stdout == "42\n"


@needs_pyopencl
def test_released_buffers_make_room_and_a_new_context_reconnects(nodes):
    worker = nodes("big").init().configure("[limits]\nmemory_share = 0.002\n").start()
    script = f"""{PRELUDE}
size = queue.device.global_mem_size // 12 * 4
host = np.zeros(1, np.int32)
for value in range(20):
    buffer = cl.Buffer(context, 0, size)
    cl.enqueue_fill_buffer(queue, buffer, np.int32(value), 0, 4)
cl.enqueue_copy(queue, host, buffer)
print(host[0], flush=True)
input()
try:
    cl.enqueue_copy(queue, host, buffer)
except cl.Error as error:
    print(error.code)
{PRELUDE}
cl.enqueue_copy(queue, host, cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.int32([7])))
print(host[0])
"""
    program = nodes("laptop").join(worker).spawn("exec", "--", sys.executable, "-c", script)
    assert program.stdout.readline() == "19\n"
    worker.daemon.send_signal(signal.SIGINT)
    worker.daemon.wait(PATIENCE)
    worker.start(worker.address)
    assert program.communicate("\n", timeout=PATIENCE)[0].split() == ["-5", "7"]


@needs_pyopencl
def test_a_context_does_not_wait_for_another(author):
    script = f"""{PRELUDE}
import os
endless = "kernel void k(volatile global int* p) {{ while (*p == 0); }}"
running = cl.Program(context, endless).build().k(queue, (1,), None, cl.Buffer(context, 0, 4))
queue.flush()
other = cl.CommandQueue(cl.Context(context.devices))
out, buffer = np.zeros(1, np.int32), cl.Buffer(other.context, 0, 4)
cl.Program(other.context, "kernel void k(global int* p) {{ *p = 6 * 7; }}").build().k(other, (1,), None, buffer)
cl.enqueue_copy(other, out, buffer)
print(out[0], running.command_execution_status > 0, flush=True)
os._exit(0)
"""
    assert python(author, script, "--publish").stdout == "42 True\n"


@needs_pyopencl
@pytest.mark.parametrize(
    "start",
    [
        "",
        "job(other)",
        "job(queue, cl.Buffer(context, 0, 4)); job(other)",
        # The other queue joins a third, and leaves its counter behind in a session that has no queue.
        "third, both = cl.CommandQueue(context), cl.Buffer(context, 0, 4)\n"
        "job(third, both); job(other); job(other, both)",
    ],
    ids=["new", "other first", "both used", "merged away"],
)
def test_a_queue_does_not_wait_for_another(author, start):
    script = f"""{PRELUDE}
import os
other, out, counter = cl.CommandQueue(context), np.zeros(1, np.int32), cl.Buffer(context, 0, 4)
def job(on, buffer=counter):
    cl.Program(context, "kernel void k(global int* p) {{ *p += 21; }}").build().k(on, (1,), None, buffer)
    cl.enqueue_copy(on, out, buffer)
{start}
endless = "kernel void k(volatile global int* p) {{ while (*p == 0); }}"
running = cl.Program(context, endless).build().k(queue, (1,), None, cl.Buffer(context, 0, 4))
queue.flush()
job(other)
cl.enqueue_marker(other).wait()
print(out[0], running.command_execution_status > 0, flush=True)
os._exit(0)
"""
    assert python(author, script, "--publish").stdout == f"{42 if start else 21} True\n"


@needs_pyopencl
@pytest.mark.parametrize(("part", "trips"), [(0.3, 0), (0.7, 1)])
def test_queues_share_a_buffer_within_the_worker_if_it_has_room(nodes, part, trips):
    worker = nodes("big").init().configure("[limits]\nmemory_share = 0.01\n").start()
    script = f"""{PRELUDE}
import contextlib, os, socket, struct
def received():
    total = 0
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError), socket.fromfd(int(number), socket.AF_INET, socket.SOCK_STREAM) as each:
            total += struct.unpack_from("Q", each.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136), 128)[0]
    return total
size = int(queue.device.global_mem_size * {part}) // 4 * 4
other, out, large = cl.CommandQueue(context), np.zeros(10, np.int32), cl.Buffer(context, 0, size)
small = cl.Buffer(context, 0, out.nbytes)
cl.enqueue_copy(queue, small, out)
for value in range(10):
    filled = cl.enqueue_fill_buffer(other, large, np.int32(value + 1), 0, size)
    cl.enqueue_copy(queue, small, large, byte_count=4, src_offset=size - 4, dst_offset=4 * value, wait_for=[filled])
    queue.finish()
cl.enqueue_copy(other, out, small)
print(*out, round(received() / size))
"""
    assert python(nodes("laptop").join(worker), script).stdout == f"1 2 3 4 5 6 7 8 9 10 {trips}\n"


@needs_pyopencl
@pytest.mark.parametrize("sessions", [2, 128])
@pytest.mark.parametrize("owner", ["cl.Context(context.devices)", "context"])
def test_contexts_and_queues_share_sessions_when_there_are_no_more(nodes, sessions, owner):
    worker = nodes("big").init().configure(f"[limits]\nsessions = {sessions}\n").start()
    script = f"""{PRELUDE}
queues = [cl.CommandQueue({owner}) for _ in range(10)]
buffers = [cl.Buffer(each.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.int32([n])) for n, each in enumerate(queues)]
out = np.zeros(10, np.int32)
for n, each in enumerate(queues):
    cl.enqueue_copy(each, out[n : n + 1], buffers[n])
print(*out)
"""
    assert python(nodes("laptop").join(worker), script).stdout == "0 1 2 3 4 5 6 7 8 9\n"


@needs_pyopencl
def test_contexts_draw_on_one_share_of_memory(nodes):
    worker = nodes("big").init().configure("[limits]\nmemory_share = 0.002\n").start()
    script = f"""{PRELUDE}
def filled(queue, value):
    out, buffer = np.zeros(1, np.int32), cl.Buffer(queue.context, 0, queue.device.global_mem_size * 2 // 3)
    cl.enqueue_fill_buffer(queue, buffer, np.int32(value), 0, 4)
    cl.enqueue_copy(queue, out, buffer)
    assert out[0] == value
    return buffer
queues = [queue, cl.CommandQueue(cl.Context(context.devices))]
for value in range(200):
    filled(queues[value % 2], value).release()
kept = filled(queues[0], 1)
try:
    filled(queues[1], 2)
except cl.MemoryError:
    kept.release()
    filled(queues[1], 3)
    print("refused once")
"""
    assert python(nodes("laptop").join(worker), script).stdout == "refused once\n"


def test_no_pool_or_no_worker_means_no_devices(nodes):
    def reason(node):
        result = node.clpool("exec", "--", installed("clinfo"), "-l")
        assert result.stdout.strip() == "Platform #0: clpool"
        return result.stderr

    assert "clpool join" in reason(nodes("alone"))
    worker = nodes("big").init().start()
    worker.daemon.send_signal(signal.SIGSTOP)
    assert "no worker can be reached" in reason(worker)


def test_an_unknown_choice_of_doubles_means_no_devices(author):
    result = author.clpool("exec", "--", "env", "CLPOOL_F64=fast", installed("clinfo"), "-l")
    assert result.stdout.strip() == "Platform #0: clpool"
    assert "CLPOOL_F64 must be native or emulate" in result.stderr


@needs_pyopencl
def test_a_node_in_no_pool_can_use_its_own_device(nodes):
    script = "import pyopencl.array\nprint(cl.array.arange(queue, 4, dtype=np.int32).get())"
    assert python(nodes("alone"), PRELUDE + script, "--on", "local").stdout == "[0 1 2 3]\n"


def test_a_registered_driver_disturbs_nobody_and_is_never_served(nodes, tmp_path):
    vendors = shutil.copytree(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"), tmp_path / "vendors")
    (vendors / "clpool.icd").write_text(f"{DRIVER}\n")
    big, second = nodes("big"), nodes("second")
    second.environment = for_outside_program({**second.environment, "OCL_ICD_VENDORS": str(vendors)})
    listing = subprocess.run(
        [installed("clinfo"), "-l"], env=second.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert "clpool" in listing.stdout and "Device #0" in listing.stdout and not listing.stderr
    second.join(big.init().start(), "worker,user").start()
    status = big.status()
    assert [each["name"] for each in status["second"]["devices"]] == [each["name"] for each in status["big"]["devices"]]


def test_the_platform_shows_once_to_each_loader(nodes, tmp_path):
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    copy = shutil.copy(DRIVER, tmp_path)
    for number, library in enumerate([DRIVER, DRIVER, copy]):
        (vendors / f"{number}.icd").write_text(f"{library}\n")
    script = """
import ctypes, _ctypes, shutil
def platforms(name):
    loader, count = ctypes.CDLL(name), ctypes.c_uint()
    loader.clGetPlatformIDs(0, None, ctypes.byref(count))
    path = next(line.split()[-1] for line in open("/proc/self/maps") if "libOpenCL" in line)
    _ctypes.dlclose(loader._handle)
    print(count.value)
    return path
platforms("libOpenCL.so.1")
platforms(shutil.copy(platforms("libOpenCL.so.1"), "./libOpenCL-bundled.so"))
"""
    changes = {
        "OCL_ICD_VENDORS": str(vendors),
        "LD_LIBRARY_PATH": f"{DRIVER.parent}:{os.getenv('LD_LIBRARY_PATH', '')}",
    }
    environment = for_outside_program({**nodes("alone").environment, **changes, "OCL_ICD_FILENAMES": str(DRIVER)})
    counts = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path, timeout=PATIENCE)
    assert counts.split() == [b"1"] * 3


@needs_pyopencl
@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
def test_a_vendors_queries_are_answered(nodes):
    worker = nodes("big").init()
    worker.environment |= {"LD_PRELOAD": str(BUILD / "tests/vendor_queries.so")}
    script = f"""{PRELUDE}
device = queue.device
print(*sorted(name for name in device.extensions.split() if "query" in name or "_nv_" in name))
import ctypes
def ask(query):
    answer, handle = (ctypes.c_size_t * 2)(), ctypes.c_void_p(device.int_ptr)
    return ctypes.CDLL("libOpenCL.so.1").clGetDeviceInfo(handle, query, ctypes.c_size_t(16), answer, None) or answer[0]
print(*map(ask, [0x4000, 0x4003, 0x4008, 0x4043, 0x4020]))
print(ask(cl.device_info.GLOBAL_FREE_MEMORY_AMD) == device.global_mem_size // 1024)
"""
    assert python(nodes("laptop").join(worker.start()), script).stdout.splitlines() == [
        "cl_amd_device_attribute_query cl_nv_device_attribute_query",
        "100 103 108 167 -30",
        "True",
    ]


def test_exec_passes_on_words_and_status(nodes):
    node = nodes("alone")
    shell = ["sh", "-c", 'echo "$@"; exit 7', "sh"]
    assert node.clpool("exec", "--", *shell, "--on", "[a,b]", "", "--", status=7).stdout == "--on [a,b]  --\n"
    assert "no-such-program" in node.refused("exec", "--", "no-such-program")
    node.clpool("exec", status=2)
