"""Array files as NumPy and Pillow write them, through a device and back."""

import io
import os
import pickle

import numpy as np
import pytest
from jobs import assert_same, assert_says, kernel
from PIL import Image

LIMITS = [("high", ">i8"), ("low", "<i2")]
PARTICLE = [("table", "<i4", (2, 3)), ("at", ">f8", 3), ("tag", "i1"), ("limits", LIMITS, 2)]


def through(desk, type_name, source, *words):
    return desk.run(kernel(f"pass_{type_name}"), "@in.size", "out", *words, **{"in": source})


def refusal(desk, type_name, source):
    return desk.refused(kernel(f"pass_{type_name}"), 1, "out", **{"in": source})


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("version", "dtype", "order"), [((1, 0), "<f4", "F"), ((2, 0), ">f4", "C"), ((3, 0), ">f8", "F")]
)
def test_versions_byte_orders_and_axis_orders(desk, version, dtype, order):
    array = np.arange(105).reshape(3, 5, 1, 7).astype(dtype, order=order)
    (desk / "a.NPY").write_bytes(npy_bytes(array, version))
    assert_same(through(desk, "float", "a.NPY"), np.arange(105, dtype=np.float32))


@pytest.mark.parametrize("shape", [(2203, 2003), (3, 1_500_007), (1_500_007, 3), (37, 401, 307)])
def test_fortran_order_across_blocks(desk, shape):
    array = np.arange(np.prod(shape), dtype=np.int32)
    assert_same(through(desk, "int", np.asfortranarray(array.reshape(shape))), array)


@pytest.mark.parametrize(
    ("type_name", "array", "dtype"),
    [
        ("float", np.array([0.5, -np.inf, np.nan, 2.0**100]), "f4"),
        ("float", np.array([-(2**40), 2**24]), "f4"),
        ("short", np.array([-32768.0, 32767.0], ">f2").clip(-32768, 32752), "i2"),
        ("ulong", np.array([2**64 - 1, 2**63 + 1], ">u8"), "u8"),
        ("double", np.array([2**53, -1]), "f8"),
        ("int", np.array([True, False]), "i4"),
        ("int", np.array(7), "i4"),
    ],
)
def test_exact_conversions(desk, type_name, array, dtype):
    assert_same(through(desk, type_name, array), array.astype(dtype).ravel())


@pytest.mark.parametrize(
    ("type_name", "array", "cast"),
    [
        ("float", np.array([1, 0.1]), np.array([1, 0.1], "f4")),
        ("float", np.array([1, 2**24 + 1], "i4"), np.array([1, 2**24], "f4")),
        ("double", np.array([1, 2**53 + 1]), np.array([1, 2**53], "f8")),
        ("ulong", np.array([1, -1], "i1"), np.array([1, 0], "u8")),
        ("uchar", np.array([1, 2.9, 300, np.nan], ">f4"), np.array([1, 2, 255, 0], "u1")),
    ],
)
def test_a_lossy_conversion_needs_cast(desk, type_name, array, cast):
    assert_says(refusal(desk, type_name, array), '"in"', array.dtype.name, cast.dtype.name, "element 1", "--cast")
    assert_same(through(desk, type_name, array, "--cast"), cast)


def test_halves(desk):
    values = np.array([65504, -(2.0**-24), 0.333251953125])
    assert_same(desk.run(kernel("widen_half"), 3, "out", **{"in": values}), values.astype(np.float32))


def test_a_last_axis_is_lanes(desk):
    points = np.arange(15, dtype=np.float32).reshape(5, 3)
    assert_same(through(desk, "float3", np.asfortranarray(points)), points)
    assert_says(refusal(desk, "float3", points.reshape(3, 5)), "float3", "(3, 5)")
    assert desk.run(kernel("pass_float3"), 5, "out", out="zeros:5x3", **{"in": points}).shape == (5, 3)


def test_pyopencl_vectors(desk):
    dtype = {"names": ["s0", "s1", "s2", "padding0"], "formats": ["f4"] * 4, "titles": ["x", "y", "z", None]}
    assert through(desk, "float3", np.array([(1, 2, 3, 9)], dtype)).tolist() == [[1, 2, 3]]


def test_complex_numbers_come_back_complex(desk):
    z = np.array([[1 + 2j, 3 - 4j]], ">c16")
    assert_same(desk.run(kernel("conjugate"), 2, "z", z=z), z.conj().astype(np.complex64))
    assert_says(refusal(desk, "double", z), "complex128", "double2")


def test_a_mask_comes_back_as_a_mask_if_it_still_is_one(desk):
    mask = np.array([True, False])
    assert_same(desk.run(kernel("flip_mask"), 2, "mask", mask=mask, by=1), ~mask)
    assert_same(desk.run(kernel("flip_mask"), 2, "mask", mask=mask, by=2), np.array([3, 2], np.uint8))


@pytest.mark.parametrize("align", [False, True])
def test_structs_match_by_field_name(desk, align):
    particles = np.zeros(4, np.dtype(PARTICLE, align=align))
    particles["tag"] = [1, -2, 3, 4]
    particles["at"] = np.arange(12).reshape(4, 3)
    particles["table"] = np.arange(24).reshape(4, 2, 3)
    particles["limits"]["high"] = np.arange(8).reshape(4, 2) << 40
    got = desk.run(kernel("age_particles"), 4, "particles", particles=particles, by=f"-5,{2**60}")

    particles["at"][:, 2] += particles["tag"]
    particles["limits"]["high"][:, 1] += 2**60
    particles["table"][:, 1, 0] -= 5
    assert got.dtype.names == particles.dtype.names
    assert_same(got, particles.astype(got.dtype))


@pytest.mark.parametrize(
    ("dtype", "parts"),
    [
        ([*PARTICLE[:2], ("tga", "i1"), PARTICLE[3]], ['"tag"', "tga"]),
        ([*PARTICLE, ("extra", "f4")], ['"extra"', "--cast"]),
        ([("table", "<i4", (3, 2)), *PARTICLE[1:]], ["table", "(3, 2)", "(2, 3)"]),
        ("f4", ["float32", "structured"]),
    ],
)
def test_structs_that_do_not_match(desk, dtype, parts):
    assert_says(desk.refused(kernel("age_particles"), 1, "particles", particles=np.zeros(1, dtype), by="0,0"), *parts)


@pytest.mark.parametrize(
    ("content", "part"),
    [
        (npy_bytes(np.zeros(9, "f4"))[:-1], "truncated"),
        (npy_bytes(np.zeros(9, "f4"))[:40], "truncated"),
        (b"", "truncated"),
        (npy_bytes(np.array([{}])), "pickled"),
        (pickle.dumps(np.zeros(9)), "pickle"),
        (npy_bytes(np.array(["text"])), "<U4"),
        (b"1.0, 2.0, 3.0\n", "not a .npy"),
        (npy_bytes(np.zeros(9, "f4")).replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
        (npy_bytes(np.zeros(9, "f4")).replace(b"(9,), }" + b" " * 20, b"(4294967296, 4294967296), }"), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_refused(desk, content, part):
    (desk / "bad.npy").write_bytes(content)
    assert_says(refusal(desk, "float", "bad.npy"), "bad.npy", part)


def test_raw_bytes(desk):
    padded = np.array([[1, 2, 3, 0], [4, 5, 6, 0]], np.float32)
    padded.tofile(desk / "in.bin")
    assert_same(through(desk, "float3", "in.bin", "--out", "out=out.bin"), padded[:, :3])
    assert (desk / "out.bin").read_bytes() == padded.tobytes()
    os.truncate(desk / "in.bin", 24)
    assert_says(refusal(desk, "float3", "in.bin"), "24 bytes", "16 bytes")


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "LA", "L", "P", "1"])
def test_any_png_suits_uchar4(desk, mode):
    image = Image.fromarray(np.random.default_rng(2).integers(0, 256, (5, 7, 4), np.uint8)).convert(mode)
    image.save(desk / "in.png")
    desk.clpool("run", "blur", "--global", "@src", "src=in.png", "radius=0", "--out", "dst=out.png")
    assert_same(np.array(Image.open(desk / "out.png")), np.array(Image.open(desk / "in.png").convert("RGBA")))


def test_png_samples_keep_their_values(desk):
    deep = np.array([[1, 256, 65535], [2, 3, 4]], np.uint16)
    Image.fromarray(deep).save(desk / "deep.png")
    desk.clpool("run", kernel("pass_ushort"), "--global", 6, "in=deep.png", "out=zeros:2x3", "--out", "out=out.png")
    assert np.array(Image.open(desk / "out.png")).tolist() == deep.tolist()
    assert_says(refusal(desk, "uchar", "deep.png"), "uint16", "--cast")

    Image.fromarray(np.array([[9, 200]], np.uint8)).convert("P").save(desk / "grey.png")
    assert through(desk, "float", "grey.png").tolist() == [9, 200]
    Image.new("RGBA", (1, 1), (1, 2, 3, 4)).save(desk / "clear.png")
    assert_says(refusal(desk, "uchar3", "clear.png"), "transparent", "--cast")
    assert through(desk, "uchar3", "clear.png", "--cast").tolist() == [[1, 2, 3]]
    os.truncate(desk / "clear.png", 50)
    assert_says(refusal(desk, "uchar4", "clear.png"), "truncated")


def test_cast_scales_a_16_bit_png_down_to_bytes(desk):
    deep = np.arange(1 << 16, dtype=np.uint16).reshape(256, 256)
    Image.fromarray(deep).save(desk / "deep.png")
    scaled = np.round(deep.ravel() / 257)
    assert np.array_equal(through(desk, "uchar", "deep.png", "--cast"), scaled)
    assert np.array_equal(
        through(desk, "uchar4", "deep.png", "--cast"), np.c_[scaled, scaled, scaled, 255 + 0 * scaled]
    )
    assert np.array_equal(through(desk, "float", "deep.png", "--cast"), deep.ravel())


@pytest.mark.parametrize("flags", [[], ["--cast"]])
@pytest.mark.parametrize(("samples", "depth"), [([0, 300, 65535], 16), ([0, 7, 255], 8)])
def test_what_comes_of_a_16_bit_png_is_not_clipped_to_8(desk, flags, samples, depth):
    Image.fromarray(np.array([samples], np.uint16)).save(desk / "deep.png")
    words = ("run", kernel("pass_float"), "--global", 3, "in=deep.png", "out=zeros:1x3", "--out", "out=out.png")
    desk.clpool(*words, *flags)
    assert np.array(Image.open(desk / "out.png")).tolist() == [samples]
    assert (desk / "out.png").read_bytes()[24] == depth


def test_names_of_fields_beyond_ascii(desk):
    table = np.array([(1, 2.5)], [("gr\u00f6\u00dfe", "<i4"), ("b", "<f4")])
    np.save(desk / "in.npy", table)
    (desk / "job.toml").write_text("""
        buffers = { table = "in.npy", x = "zeros:1" }
        steps = [{ kernel = "saxpy", global = 1, args = { x = "x", y = "x", out = "x", a = 1 } }]
        outputs = { table = "out.npy" }
    """)
    desk.clpool("run", "job.toml")
    assert_same(desk.load("out.npy"), table)


def test_floats_go_into_a_png_only_unchanged_or_with_cast(desk):
    words = ("run", kernel("pass_float"), "--global", 2, "out=zeros:1x2", "--out", "out=out.png")
    values = {"in": np.array([7, 300.5], np.float32)}
    assert_says(desk.clpool(*words, status=1, **values).stderr, "300.5", "--cast")
    assert not (desk / "out.png").exists()
    desk.clpool(*words, "--cast", **values)
    assert np.array(Image.open(desk / "out.png")).tolist() == [[7, 255]]
