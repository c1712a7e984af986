"""Writes f64_constants.cl, the constants and polynomials of the emulated math functions. It needs mpmath."""

from collections.abc import Callable, Iterator
from pathlib import Path

import mpmath as mp

mp.mp.prec = 1400
TOLERANCE = mp.mpf(2) ** -63

CONSTANTS = {
    "PI": mp.pi,
    "2_OVER_PI": 2 / mp.pi,
    "DEGREES": 180 / mp.pi,
    "RADIANS": mp.pi / 180,
    "THIRD": mp.mpf(1) / 3,
    "SQRT_2": mp.sqrt(2),
    "LN_2": mp.log(2),
    "LOG2_E": 1 / mp.log(2),
    "LOG2_10": mp.log(10, 2),
    "LOG10_2": mp.log10(2),
    "LN_SQRT_2_PI": mp.log(2 * mp.pi) / 2,
}


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 4 / (t + 0.5) - 4
    return mp.erfc(x) * mp.exp(x * x) / (t + 0.5)


def stirling_correction(t: mp.mpf) -> mp.mpf:
    y = 4 / mp.sqrt(t)
    return y * (mp.loggamma(y) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2)


# Name, what it approximates, that function of t, and the range of t.
POLYNOMIALS = [
    ("exp2", "2^t", lambda t: 2**t, -0.5, 0.5),
    ("expm1", "(e^t - 1) / t", lambda t: mp.hyp1f1(1, 2, t), -0.5, 0.5),
    ("log2", "log2(1 + t) / t", lambda t: mp.hyp2f1(1, 1, 2, -t) / mp.log(2), -0.293, 0.415),
    ("log1p", "ln(1 + t) / t", lambda t: mp.hyp2f1(1, 1, 2, -t), -0.25, 0.25),
    ("sin", "sin(x pi/2) / x, where t = x^2", lambda t: mp.sinpi(mp.sqrt(t) / 2) / mp.sqrt(t), 0, 0.25),
    ("cos", "cos(x pi/2), where t = x^2", lambda t: mp.cospi(mp.sqrt(t) / 2), 0, 0.25),
    ("atan", "atan(x) / (x pi/4), where t = x^2", lambda t: 4 * mp.atan(mp.sqrt(t)) / mp.sqrt(t) / mp.pi, 0, 0.25),
    ("erf", "erf(x) / x, where t = x^2", lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t), 0, 0.25),
    ("erfc", "erfc(x) e^(x^2) / (t + 1/2), where t + 1/2 = 4 / (x + 4)", scaled_erfc, -0.375, 0.39),
    (
        "stirling",
        "y times what Stirling's formula lacks of ln gamma(y), where t = 16 / y^2",
        stirling_correction,
        0,
        0.25,
    ),
]


def constant(name: str, value: mp.mpf) -> str:
    fraction, exponent = mp.frexp(value)
    return f"#define EXT_{name} ext_exactly({int(mp.nint(fraction * 2**64)):#x}UL, {exponent - 1}, 0)"


def two_over_pi() -> str:
    words = 20
    bits = int(2 / mp.pi * 2 ** (64 * (words - 2)))
    texts = [f"{bits >> 64 * place & 2**64 - 1:#018x}UL," for place in reversed(range(words))]
    rows = ["    " + " ".join(texts[first : first + 5]) for first in range(0, words, 5)]
    head = ["// The bits of 2/pi, after 128 zeros.", f"__constant ulong fit_two_over_pi[{words}] = {{"]
    return "\n".join([*head, *rows, "};"])


def partial_sums(coefficients: list[mp.mpf], t: mp.mpf) -> Iterator[mp.mpf]:
    total = 0
    for coefficient in coefficients:
        total = total * t + coefficient
        yield total


def polynomial(name: str, meaning: str, function: Callable[[mp.mpf], mp.mpf], low: float, high: float) -> str:
    """The shortest Chebyshev interpolant that is close enough, with as many bits as Horner's sums leave room for."""
    points = mp.linspace(mp.mpf(low) + TOLERANCE, high, 101)
    values = [function(t) for t in points]
    for terms in range(6, 40):
        coefficients = mp.chebyfit(function, [low, high], terms)
        if all(
            abs(mp.polyval(coefficients, t) / value - 1) < TOLERANCE for t, value in zip(points, values, strict=True)
        ):
            break
    else:
        raise ArithmeticError(f"no polynomial fits {name}")
    largest = max(abs(total) for t in [0, *points] for total in partial_sums(coefficients, t))
    point = 63 - mp.frexp(largest * 1.01)[1]
    first, *rest = (int(mp.nint(coefficient * 2**point)) for coefficient in coefficients)
    steps = [f"  p = mul_hi(p, t) {'-' if number < 0 else '+'} {abs(number):#x}UL;" for number in rest]
    head = [
        f"// {meaning}, for t from {low} to {high}.",
        f"static ext_t fit_{name}(long t) {{",
        f"  long p = {first:#x}L;",
    ]
    return "\n".join([*head, *steps, f"  return ext_of_fixed(p, {point});", "}"])


def main() -> None:
    paragraphs = [
        "// Written by f64_constants.py. A polynomial is given t * 2^64.",
        "\n".join(constant(name, value) for name, value in CONSTANTS.items()),
        two_over_pi(),
    ]
    with mp.workprec(200):
        paragraphs += [polynomial(*row) for row in POLYNOMIALS]
    Path(__file__).with_suffix(".cl").write_text("\n\n".join(paragraphs) + "\n")


if __name__ == "__main__":
    main()
