"""Seeded, legal kernels with barriers under every kind of control flow, and what each of them must compute.

A piece of a kernel is its OpenCL C text and a Python generator that does the same for one item, and yields at barriers.
Control flow around a barrier depends only on what the whole group shares, and no two items race for an element.
"""

import itertools
import math
import operator
import random
from collections import namedtuple

MASK = 0xFFFFFFFF
GROUPS = 3
SHAPES = [(1,), (2,), (4,), (7,), (16,), (64,), (4, 3), (8, 4), (2, 3, 2)]
BUFFERS = ["out", "scattered", "sums", "given", "places"]
POINTERS = (
    "global uint* out, global uint* scattered, global uint* sums, global const uint* given, global const int* places"
)
CONTEXT = ", ".join([*BUFFERS, "tile", "l", "i", "n", "a", "b"])
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor}
COMPARISONS = {"<": operator.lt, ">": operator.gt, "==": operator.eq, "!=": operator.ne}

Piece = namedtuple("Piece", "text run")
# `together`: the whole group is here. `shared`: the variables that it agrees on. `jumps`: where all of it may go.
Scope = namedtuple("Scope", "depth together shared jumps")


class Jump(Exception):
    """A break, a continue, a return or a goto, by its text."""


def load(memory, index):
    return memory[index] if 0 <= index < len(memory) else 0


def store(memory, index, value):
    if 0 <= index < len(memory):
        memory[index] = value & MASK


def piece(text, function, *operands):
    """Runs the operands in order, and gives `function` the item's variables and their values."""

    def run(item):
        values = []
        for operand in operands:
            values.append((yield from operand.run(item)))
        return function(item, *values)

    return Piece(text.format(*(operand.text for operand in operands)), run)


def named(name):
    return piece(name, lambda item: item[name])


def assign(name, value):
    return piece(name + " = {};\n", lambda item, result: item.update({name: result}), value)


def sequence(*pieces):
    return piece("{}" * len(pieces), lambda *_: None, *pieces)


def until(jump, body, item):
    """Runs `body`, and tells whether it left by `jump`."""
    try:
        yield from body.run(item)
    except Jump as made:
        if made.args != (jump,):
            raise
        return True
    return False


def choice(text, condition, yes, no):
    def run(item):
        return (yield from (yes if (yield from condition.run(item)) else no).run(item))

    return Piece(text.format(condition.text, yes.text, no.text), run)


NOTHING = sequence()
BARRIER = Piece("barrier(CLK_LOCAL_MEM_FENCE);\n", lambda _: iter([None]))


def when(condition, then, otherwise=NOTHING):
    return choice("if ({}) {{\n{}}} else {{\n{}}}\n", condition, then, otherwise)


class Kernel:
    """Without `wild`, every access is guarded, so that most dispatches can be proved."""

    def __init__(self, seed, wild):
        self.random, self.wild, self.name = random.Random(seed), wild, f"k{seed}"
        self.group = self.random.choice(SHAPES)
        self.size = math.prod(self.group)
        self.grid = (self.group[0] * GROUPS, *self.group[1:])
        self.names = (f"c{number}" for number in itertools.count())
        self.helpers, self.text = [], ""
        for _ in range(self.random.randint(1, 2)):
            self.helpers.append(self.helper())
        self.body = self.function_body(2, "return", [self.access(), when(self.guard(), self.put("out", named("i")))])
        ids = ["get_local_id(0)", "(get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0)"]
        flat = len(self.group) == 1
        self.text += (
            f"kernel void {self.name}({POINTERS}, uint n, uint a, uint b) {{\n"
            f"local uint tile[{self.size}];\nuint l = {ids[0] if flat else ' + '.join(ids)};\n"
            f"uint i = {'get_global_id(0)' if flat else f'get_group_id(0) * {self.size} + l'};\n"
            f"uint v = i, w = 1, own[4] = {{1, 2, 3, 4}};\n{self.body.text}}}\n"
        )

    def pick(self, *makers):
        return self.random.choice(makers)()

    def number(self, below):
        value = self.random.randrange(below)
        return piece(f"{value}u", lambda _: value)

    def arithmetic(self, left, right):
        sign, function = self.random.choice(list(OPERATORS.items()))
        return piece(f"({{}} {sign} {{}})", lambda _, x, y: function(x, y) & MASK, left, right)

    def below(self, value, limit):
        return piece(f"({{}} % {limit}u)", lambda _, x: x % limit, value)

    def compare(self, left, right):
        sign, function = self.random.choice(list(COMPARISONS.items()))
        return piece(f"({{}} {sign} {{}})", lambda _, x, y: int(function(x, y)), left, right)

    def shared(self, scope):
        group = piece("(uint)get_group_id(0)", lambda item: item["i"] // self.size)
        return self.random.choice([group, *map(named, scope.shared)])

    def condition(self, scope):
        return self.compare(self.shared(scope), self.number(3))

    def own_condition(self):
        return self.compare(self.below(named(self.random.choice("livw")), 5), self.number(5))

    def guard(self):
        return piece("(i < n)", lambda item: int(item["i"] < item["n"]))

    def index(self, limit):
        """Below `limit`, unless the kernel is wild."""
        reach = limit + 3 if self.wild and self.random.random() < 0.5 else limit
        return self.below(self.arithmetic(named(self.random.choice("liv")), self.number(9)), reach)

    def get(self, memory, index):
        return piece(memory + "[{}]", lambda item, at: load(item[memory], at), index)

    def put(self, memory, index):
        return piece(memory + "[{}] = v + w;\n", lambda item, at: store(item[memory], at, item["v"] + item["w"]), index)

    def place(self):
        return piece("places[i]", lambda item: item["places"][item["i"]])

    def value(self):
        left = self.pick(
            lambda: named(self.random.choice("liw")),
            lambda: self.get("own", self.index(4)),
            lambda: self.get("given", self.place() if self.wild else self.index(5)),
        )
        return self.arithmetic(piece("(v * 3u + 1u)", lambda item: item["v"] * 3 + 1 & MASK), left)

    def access(self):
        def add(item, at):
            store(item["sums"], at, load(item["sums"], at) + item["v"])

        return self.pick(
            lambda: when(self.guard(), self.put("out", named("i"))),
            lambda: self.put("scattered", self.place()) if self.wild else self.put("own", self.index(4)),
            lambda: self.put("out", named("i")) if self.wild else assign("w", self.value()),
            lambda: self.put("own", self.index(4)),
            lambda: piece("atomic_add(&sums[{}], v);\n", add, self.index(4)),
        )

    def exchange(self):
        taken = assign("v", self.arithmetic(named("v"), self.get("tile", self.index(self.size))))
        between = self.pick(lambda: NOTHING, self.access)
        after = self.pick(lambda: NOTHING, self.access)
        return sequence(self.put("tile", named("l")), BARRIER, taken, between, BARRIER, after)

    def function_body(self, depth, leave, end):
        scope = Scope(depth, True, ("a", "b"), (leave,))
        parted = when(self.own_condition(), self.jump(leave)) if self.random.random() < 0.3 else NOTHING
        inside = self.block(scope) if depth == 2 else self.pick(lambda: self.statement(scope), lambda: NOTHING)
        return sequence(*self.random.sample([inside, self.exchange()], 2), end[0], parted, *end[1:])

    def helper(self):
        name = f"{self.name}_{len(self.helpers)}"
        body = self.function_body(1, "return v", [NOTHING])
        self.text += (
            f"uint {name}({POINTERS}, local uint* tile, uint l, uint i, uint n, uint a, uint b, uint* own, uint v) {{\n"
            f"uint w = 2;\n{body.text}return v;\n}}\n"
        )

        def run(item):
            inner = {**item, "w": 2}
            yield from until("return v", body, inner)
            return inner["v"]

        return Piece(f"{name}({CONTEXT}, own, v)", run)

    def waiting_value(self, scope):
        """An expression with a barrier in it."""

        def statements():
            body = self.exchange()
            return piece("({{\n{}v; }})", lambda item, _: item["v"], body)

        def call():
            return self.random.choice(self.helpers)

        if not self.helpers:
            return statements()
        zero, one = piece("", lambda _: 0), piece("", lambda _: 1)
        odd = piece("({} & 1u)", lambda _, x: x & 1, call())
        return self.pick(
            call,
            statements,
            lambda: choice("({} ? {} : {})", self.condition(scope), call(), self.value()),
            lambda: choice("({} ? {} : {})", self.condition(scope), named("w"), self.waiting_value(scope)),
            lambda: choice("(uint)({} && {}{})", self.condition(scope), odd, zero),
            lambda: choice("(uint)({} || {}{})", self.condition(scope), one, odd),
            lambda: self.arithmetic(named("w"), call()),
            lambda: self.get("given", self.below(call(), 5)),
        )

    def also_waits(self, scope, kept):
        """`kept`, perhaps after a comma whose left side has a barrier."""
        if not scope.together or not self.helpers or self.random.random() < 0.8:
            return kept
        update = piece("v = {}", lambda item, value: item.update(v=value), self.random.choice(self.helpers))
        return piece("({}, {})", lambda _, __, value: value, update, kept)

    def jump(self, text):
        def leave(_):
            raise Jump(text)

        return piece(text + ";\n", leave)

    def loop(self, scope):
        name = next(self.names)
        limit = self.below(self.shared(scope) if scope.together else named("i"), self.random.randint(2, 4))
        limit = self.pick(lambda: limit, lambda: limit, lambda: self.number(4))
        jumps = (*scope.jumps, "break", "continue")
        body = self.block(scope._replace(depth=scope.depth - 1, shared=(*scope.shared, name), jumps=jumps))
        test = piece(
            f"{name}++ < {{}}", lambda item, end: item.update({name: item[name] + 1}) or item[name] <= end, limit
        )
        form = self.random.choice(["for", "for", "while", "do"])
        step = NOTHING
        if form == "for":
            stride = self.random.choice([1, 1, 64])
            test = piece(f"{name} < {{}}", lambda item, end: item[name] < end, limit)
            step = piece(f"{name} += {stride}", lambda item: item.update({name: item[name] + stride}))
            step = self.also_waits(scope, step)
        test = self.also_waits(scope, test)

        def rounds(item):
            item[name] = 0
            going = form == "do" or (yield from test.run(item))
            while going:
                yield from until("continue", body, item)
                yield from step.run(item)
                going = yield from test.run(item)

        text = {
            "for": f"for (uint {name} = 0; {test.text}; {step.text}) {{\n{body.text}}}\n",
            "while": f"{{ uint {name} = 0; while ({test.text}) {{\n{body.text}}} }}\n",
            "do": f"{{ uint {name} = 0; do {{\n{body.text}}} while ({test.text}); }}\n",
        }[form]
        return Piece(text, lambda item: until("break", Piece("", rounds), item))

    def switch(self, scope):
        subject = self.also_waits(scope, self.below(self.shared(scope) if scope.together else named("v"), 3))
        inner = scope._replace(depth=scope.depth - 1, jumps=(*scope.jumps, "break"))
        ends = [lambda: NOTHING, lambda: self.jump("break")]
        cases = [sequence(self.statement(inner), self.pick(*ends)) for _ in range(3)]

        def run(item):
            yield from until("break", sequence(*cases[(yield from subject.run(item)) :]), item)

        labels = ["case 0", "case 1", "default"]
        text = "".join(f"{label}: {{\n{case.text}}}\n" for label, case in zip(labels, cases, strict=True))
        return Piece(f"switch ({subject.text}) {{\n{text}}}\n", run)

    def skipped(self, scope):
        label = next(self.names)
        inner = scope._replace(depth=scope.depth - 1, jumps=(*scope.jumps, f"goto {label}"))
        condition = self.condition(scope) if scope.together else self.own_condition()
        body = sequence(when(condition, self.jump(f"goto {label}")), self.block(inner))
        return Piece(f"{body.text}{label}:;\n", lambda item: until(f"goto {label}", body, item))

    def repeated(self, scope):
        name, limit = next(self.names), self.below(self.shared(scope), 3)
        body = self.block(scope._replace(depth=scope.depth - 1))

        def run(item):
            for _ in range(1 + (yield from limit.run(item))):
                yield from body.run(item)

        return Piece(f"{{ uint {name} = 0;\n{name}:;\n{body.text}if ({name}++ < {limit.text}) goto {name}; }}\n", run)

    def branch(self, scope):
        condition = self.also_waits(scope, self.condition(scope)) if scope.together else self.own_condition()
        inner = scope._replace(depth=scope.depth - 1)
        return when(condition, self.block(inner), self.pick(lambda: NOTHING, lambda: self.statement(inner)))

    def broadcast(self, scope):
        """A branch on what the group has read from local memory."""
        name = next(self.names)
        taken = piece(f"{{{{ uint {name} = tile[0] % 3u;\n", lambda item: item.update({name: item["tile"][0] % 3}))
        inner = self.branch(scope._replace(shared=(name,)))
        return sequence(self.put("tile", named("l")), BARRIER, taken, BARRIER, inner, piece("}}\n", lambda _: None))

    def statement(self, scope):
        makers = [self.access, lambda: assign(self.random.choice("vw"), self.value())]
        if scope.jumps:
            condition = self.condition(scope) if scope.together else self.own_condition()
            makers.append(lambda: when(condition, self.jump(self.random.choice(scope.jumps))))
        if scope.together:
            makers += [self.exchange, lambda: BARRIER, lambda: assign("v", self.waiting_value(scope))]
        if scope.depth > 0:
            nested = [self.loop, self.loop, self.branch, self.branch, self.switch, self.skipped]
            nested += [self.repeated, self.broadcast] if scope.together else []
            makers += [lambda make=make: make(scope) for make in nested]
            makers += [lambda: self.pick(lambda: self.loop, lambda: self.branch)(Scope(1, False, (), ()))] * 2
        return self.pick(*makers)

    def block(self, scope):
        return sequence(*(self.statement(scope) for _ in range(self.random.randint(1, 3 if scope.depth == 2 else 2))))

    def arguments(self):
        """The buffers by name, and the scalars. `n` ends inside the last group."""
        items = self.size * GROUPS
        n = items - self.random.randrange(self.size)
        places = [*range(-2, n + 2), -(1 << 31), (1 << 31) - 1, *range(1 << 20, (1 << 20) + items)]
        places = self.random.sample(places[: max(items, n + 6)], items)
        buffers = {"out": [7] * n, "scattered": [8] * n, "sums": [9] * 4, "places": places}
        buffers["given"] = [self.random.getrandbits(32) for _ in range(max(n, 5))]
        return buffers, {"n": n, "a": self.random.randrange(4), "b": self.random.randrange(4)}

    def expected(self, buffers, scalars):
        """The buffers afterwards."""
        buffers = {name: list(values) for name, values in buffers.items()}
        for group in range(GROUPS):
            shared = {**buffers, **scalars, "tile": [0] * self.size, "w": 1}
            ids = enumerate(range(group * self.size, (group + 1) * self.size))
            items = [until("return", self.body, dict(shared, l=at, i=i, v=i, own=[1, 2, 3, 4])) for at, i in ids]
            while not all(ended := [next(item, True) for item in items]):
                assert not any(ended), "the generator made a barrier that parts a group"
        return buffers
