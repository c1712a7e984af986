"""A buffer is reduced over pieces only where the compiler proves that this gives what a whole run would.

CLPOOL_REDUCTION_RUNS=200 runs that many of the generated kernels.
"""

import contextlib
import hashlib
import os
import random
import re
import sqlite3
from dataclasses import dataclass

import numpy as np
import pytest
import wire
from jobs import Desk, assert_same, assert_says
from nodes import Nodes
from splitting import add_worker, names

ITEMS = 4096
RUNS = int(os.environ.get("CLPOOL_REDUCTION_RUNS", 8))
TYPES = {"int": np.int32, "uint": np.uint32, "long": np.int64, "ulong": np.uint64}
# By atomic: the reduction that it belongs to, and what it does.
ATOMICS = {
    **dict.fromkeys(["add", "inc"], ("sum", np.add)),
    **dict.fromkeys(["sub", "dec"], ("sum", np.subtract)),
    "min": ("min", np.minimum),
    "max": ("max", np.maximum),
    "and": ("and", np.bitwise_and),
    "or": ("or", np.bitwise_or),
    "xor": ("xor", np.bitwise_xor),
}
# Ways to make `p` point to element `k` of `a`, which has 8 elements of the widest type.
POINTERS = [
    "P p = (P)a + k;",
    "P p = &((P)a)[k];",
    "P p = (P)((global char*)a + k * sizeof(T));",
    "P p = (P)same(a); for (uint n = 0; n < k; ++n) ++p;",
    "P p = k % 2 ? (P)a + k : (P)a + 7 - (7 - k);",
    "struct { int pad; P to; } s = {1, (P)a}; P p = s.to + k;",
    "P p = &((global struct { T first, second; }*)a)[k / 2].first + k % 2;",
    "P table[2] = {(P)a, (P)a + 4}; P p = table[k / 4] + k % 4;",
]
# Statements with the value @ that let nothing depend on it, and those that do.
DROPS = [
    "@;",
    "(void)@;",
    "T old = @; (void)old;",
    "T old, copy; copy = old = @ + 1;",
    "i < 1u << 30 && @;",
    "i < 1u << 30 ? @ : 0;",
    "for (int n = 0; n < 1; @, ++n) {}",
    "({ @; });",
    "switch (k) { default: @; }",
    "do @; while (0);",
]
USES = [
    "seen[i] = @;",
    "T old = @; T copy = old + 1; seen[i] = copy;",
    "if (@ == 3) seen[i] = 1;",
    "@ && (seen[i] = 1);",
    "@ ? (seen[i] = 1) : 0;",
    "seen[i] = ({ 1; @; });",
    "seen[i] = (0, @);",
    "T old = 0; for (int n = 0; n < 2; ++n) { seen[i] = old; old = @; }",
    "T old = @; T* at = &old; seen[i] = *at;",
    "T old[1] = {@}; seen[i] = old[0];",
    "T sum = 1; sum += @; seen[i] = sum;",
    "while (@ == 3) break;",
    "switch (@) { case 1: seen[i] = 1; }",
    "keep(seen + i, @);",
    'printf("%d", (int)@);',
]
OTHER_ACCESSES = [
    "seen[i] = a[1];",
    "if (x[i] == 5) a[0] = 1;",
    "a[2] += 1;",
    "seen[i] = vload2(0, (global int*)same(a)).y;",
    "keep((global long*)a, 1);",
    "atomic_xchg((global int*)a, 1);",
    "atomic_cmpxchg((global int*)a, 0, 1);",
    "sincos(1.0f, (global float*)a);",
    "global uchar* both[2] = {a, (global uchar*)seen}; both[x[i] & 1][0] = 1;",
    "local uchar l[4]; event_t e = async_work_group_copy(l, a, 4, 0); wait_group_events(1, &e);",
]
PRELUDE = """
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
global void* same(global void* p) { return p; }
void keep(global long* to, long value) { *to = value; }
"""


@dataclass
class Update:
    """Each item applies one atomic to one element, both picked by its `x`."""

    atomic: str
    type: str
    shift: int

    def reduction(self):
        operation = ATOMICS[self.atomic][0]
        return operation, self.type if operation in ("min", "max") else self.type.removeprefix("u")

    def text(self, chance, name, statement):
        """A helper, and a block for the kernel."""
        prefix = "atom" if "long" in self.type else chance.choice(["atom", "atomic"])
        call = f"{prefix}_{self.atomic}(p{'' if self.atomic in ('inc', 'dec') else ', v'})"
        helper = ""
        for depth in range(chance.randrange(3)):
            body = chance.choice([f"return {call};", f"T old = {call}; return old;", f"goto end; end: return {call};"])
            helper += f"T {name}_{depth}(P p, T v) {{ {body} }}\n"
            call = f"{name}_{depth}(p, v)"
        block = f"{{ uint k = x[i] >> {self.shift} & 7; T v = x[i]; {chance.choice(POINTERS)} {statement} }}\n"
        texts = helper, block.replace("@", call)
        return [re.sub(r"\bT\b", self.type, re.sub(r"\bP\b", "volatile global T*", text)) for text in texts]

    def apply(self, a, x):
        values = np.ones_like(x) if self.atomic in ("inc", "dec") else x
        lanes = a[:64].view(TYPES[self.type])
        ATOMICS[self.atomic][1].at(lanes, (x >> np.uint64(self.shift)).astype(int) & 7, values.astype(lanes.dtype))


class Generated:
    """A kernel, and the reduction that it is, or None."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.name = f"k{seed}"
        flaw = chance.choice([None, None, "use", "access", "mix"])
        updates = [Update(atomic, type, chance.randrange(50)) for atomic in ATOMICS for type in TYPES]
        first = chance.choice(updates)
        alike = [update for update in updates if update.reduction() == first.reduction()]
        near = [one for one in updates if one not in alike and (one.atomic == first.atomic or one.type == first.type)]
        self.updates = [first, *chance.choices(alike, k=chance.randrange(3))]
        self.updates += [chance.choice(near)] if flaw == "mix" else []
        statements = [chance.choice(USES if flaw == "use" else DROPS), *chance.choices(DROPS, k=3)]
        parts = [one.text(chance, f"{self.name}_{n}", statements[n]) for n, one in enumerate(self.updates)]
        parts += [("", chance.choice(OTHER_ACCESSES))] if flaw == "access" else []
        chance.shuffle(parts)
        helpers, blocks = ("".join(texts) for texts in zip(*parts, strict=True))
        self.source = f"""{helpers}kernel void {self.name}(global const ulong* x, global uchar* a, global long* seen) {{
            size_t i = get_global_id(0);\n{blocks}}}\n"""
        self.reduction = None if flaw else first.reduction()[0]


KERNELS = """
kernel void rank(global const uint* key, global uint* counts, global uint* out) {
  out[get_global_id(0)] = atomic_inc(counts + key[get_global_id(0)] % 4);
}
kernel void add_both(global const uint* key, global uint* counts, global uint* more) {
  atomic_inc(counts + key[get_global_id(0)] % 4);
  atomic_add(more + get_global_id(0), 2);
}
kernel void add_and_raise(global const uint* key, global uint* counts, global uint* more) {
  atomic_inc(counts);
  atomic_max(more + 1, key[get_global_id(0)]);
}
kernel void add_and_read(global const uint* key, global uint* counts, global uint* out) {
  atomic_inc(counts);
  out[get_global_id(0)] = key[1];
}
"""


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two workers, and a desk at the first. Both allow KERNELS."""
    with Nodes(tmp_path_factory.mktemp("reductions")) as nodes:
        first = add_worker(nodes, "a")
        workers = first, add_worker(nodes, "b", first)
        desk = Desk(first, first.folder)
        allow(workers, desk / "fixed.cl", KERNELS)
        yield workers, desk


def allow(workers, file, source):
    file.write_text(source)
    for worker in workers:
        worker.clpool("allow", file)


def run_split(desk, kernel, *outputs, items=ITEMS, **arguments):
    saves = [word for name in outputs for word in ("--out", f"{name}={name}_out.npy")]
    report = desk.report("run", kernel, "--global", items, "--split", *saves, **arguments)
    return report, *(desk.load(f"{name}_out.npy") for name in outputs)


def keys(dtype=np.uint32):
    return np.random.default_rng(1).integers(0, np.iinfo(dtype).max, ITEMS, dtype)


def test_generated_kernels_are_proved_exactly_if_they_only_accumulate(nodes):
    kernels = [Generated(seed) for seed in range(400)]
    node = nodes("big").configure("devices = []\n").init()
    (node.folder / "all.cl").write_text(PRELUDE + "".join(kernel.source for kernel in kernels))
    hints = node.clpool("allow", "all.cl", "--option=-w", "--reduce", "a=sum").stderr
    verdicts = dict(re.findall(r'kernel "(\w+)" is (?:not proved|proved to be a reduction by (\w+))', hints))
    assert [kernel.source for kernel in kernels if (verdicts[kernel.name] or None) != kernel.reduction] == []


def test_generated_reductions_split_and_give_the_exact_result(pair):
    workers, desk = pair
    kernels = [kernel for kernel in map(Generated, range(4 * RUNS)) if kernel.reduction][:RUNS]
    allow(workers, desk / "generated.cl", PRELUDE + "".join(kernel.source for kernel in kernels))
    for seed, kernel in enumerate(kernels):
        x = keys(np.uint64)
        # The last bytes are no whole element.
        a = np.random.default_rng(seed).integers(0, 256, 67, np.uint8)
        report, result = run_split(desk, kernel.name, "a", x=x, a=a, seen=f"zeros:{ITEMS}")
        for update in kernel.updates:
            update.apply(a, x)
        assert "not_split" not in report and result.tolist() == a.tolist(), kernel.source


def test_the_shipped_histogram_splits_with_no_declaration(pair):
    x = np.random.default_rng(2).integers(0, 256, 100_001, np.uint8)
    start = np.arange(256, dtype=np.uint32)
    report, counts = run_split(pair[1], "histogram", "counts", x=x, counts=start, n=x.size)
    assert names(report) == ["a", "b"]
    assert_same(counts, start + np.bincount(x).astype(np.uint32))


def assert_ranks_run_whole(desk):
    key = keys()
    report, ranks = run_split(desk, "rank", "out", key=key, counts="zeros:4")
    assert len(report["workers"]) == 1 and '"counts"' in report["not_split"]
    for group in (ranks[key % 4 == k] for k in range(4)):
        assert sorted(group) == list(range(group.size))


def test_a_kernel_that_uses_its_atomics_result_runs_whole_whatever_is_declared(pair):
    workers, desk = pair
    for worker in workers:
        hint = worker.clpool("allow", desk / "fixed.cl", "--reduce", "rank.counts=sum").stderr
        assert_says(hint, '"counts" of kernel "rank" is not proved', "runs whole")
    assert_ranks_run_whole(desk)


def test_only_the_buffers_that_pieces_share_are_copied(pair):
    key = keys()
    report, counts, more = run_split(pair[1], "add_both", "counts", "more", key=key, counts="zeros:4", more=key // 2)
    assert names(report) == ["a", "b"] and report["bytes_received"] < 4 * key.nbytes
    assert counts.tolist() == np.bincount(key % 4).tolist()
    assert_same(more, key // 2 + 2)


def test_one_buffer_in_two_parameters_is_reduced_only_if_both_do_the_same(pair):
    desk, key = pair[1], keys()
    report, counts = run_split(desk, "add_both", "counts", key=key, counts=f"zeros:{ITEMS}", more="counts")
    assert names(report) == ["a", "b"]
    assert counts.tolist() == (np.bincount(key % 4, minlength=ITEMS) + 2).tolist()

    report, counts = run_split(desk, "add_and_raise", "counts", key=key, counts="zeros:2", more="counts")
    assert "another parameter" in report["not_split"] and counts.tolist() == [ITEMS, key.max()]
    report, out = run_split(desk, "add_and_read", "out", counts=np.uint32([0, 9]), key="counts")
    assert "another parameter" in report["not_split"] and out.tolist() == [9] * ITEMS


def test_a_repeated_step_adds_to_the_last_ones_total(pair):
    desk, key = pair[1], keys()
    np.save(desk / "key.npy", key)
    (desk / "thrice.toml").write_text(f"""
        buffers = {{ key = "key.npy", counts = "zeros:4", more = "zeros:{ITEMS}" }}
        outputs = {{ counts = "counts_out.npy" }}
        [[steps]]
        kernel = "add_both"
        global = "@key"
        args = {{ key = "key", counts = "counts", more = "more" }}
        repeat = 3
    """)
    assert names(desk.report("run", "thrice.toml", "--split")) == ["a", "b"]
    assert desk.load("counts_out.npy").tolist() == (3 * np.bincount(key % 4)).tolist()


def test_an_unchecked_kernel_is_no_reduction(nodes):
    node = nodes("big").configure("devices = []\n").init()
    (node.folder / "k.cl").write_text(KERNELS)
    hints = node.clpool("allow", "k.cl", "--unchecked", "add_both", "--reduce", "counts=sum").stderr
    assert_says(hints, '"add_both" is not proved', '"add_and_read" is proved')


def test_a_stored_reduction_still_opens_and_is_not_believed(nodes):
    worker = nodes("big").init()
    (worker.folder / "k.cl").write_text(KERNELS)
    worker.clpool("allow", "k.cl")
    # Messages merge, so this adds what `--reduce rank.counts=sum` used to store.
    declared = wire.field(1, b"rank") + wire.field(2, b"counts") + wire.field(3, wire.field(1, 1))
    with contextlib.closing(sqlite3.connect(worker.home / "allowlist.db")) as database, database:
        (body,) = (body for (body,) in database.execute("SELECT body FROM rows") if b"rank" in body)
        old = body + wire.field(1, wire.field(9, declared))
        database.execute(
            "UPDATE rows SET checksum = ?, body = ? WHERE body = ?", (hashlib.sha256(old).digest(), old, body)
        )
    assert_ranks_run_whole(Desk(worker.start(), worker.folder))
