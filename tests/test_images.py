"""Files as the images of `run`, `map` and job files."""

import numpy as np
import pytest
from jobs import assert_same, assert_says
from PIL import Image

SOURCE = """
constant sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
#define HERE (int2)(get_global_id(0), get_global_id(1))
float4 left_of(read_only image2d_t image, int2 at) { return read_imagef(image, edge, at - (int2)(1, 0)); }
kernel void shift(read_only image2d_t src, write_only image2d_t dst) { write_imagef(dst, HERE, left_of(src, HERE)); }
kernel void twice(read_only image2d_t src, write_only image2d_t dst) {
  write_imageui(dst, HERE, 2 * read_imageui(src, HERE));
}
kernel void halve(read_only image2d_t src, sampler_t how, global float4* dst) {
  dst[HERE.y * get_global_size(0) + HERE.x] = read_imagef(src, how, convert_float2(2 * HERE + 1));
}
kernel void column(read_only image3d_t volume, global int4* dst) {
  dst[get_global_id(0)] = read_imagei(volume, (int4)(1, 2, get_global_id(0), 0));
}
kernel void lookup(read_only image1d_buffer_t table, global float4* dst) {
  dst[get_global_id(0)] = read_imagef(table, 2 * (int)get_global_id(0));
}
"""
RANDOM = np.random.default_rng(5)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("images") / "images.cl"
    path.write_text(SOURCE)
    return path


def shifted(pixels, times=1):
    return pixels[:, np.maximum(np.arange(pixels.shape[1]) - times, 0)]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_png_is_an_image_of_floats_from_0_to_1(desk, source, mode):
    picture = Image.fromarray(RANDOM.integers(0, 256, (9, 13, 4), np.uint8)).convert(mode)
    picture.save(desk / "in.png")
    outputs = ["--out", "dst=out.png"]
    desk.clpool("run", f"{source}:shift", "--on", "local", "--global", "@src", *outputs, src="in.png")
    assert_same(np.array(Image.open(desk / "out.png")), shifted(np.array(picture.convert("RGBA"))))


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 1), (6, 7, 3), (6, 7, 4)])
def test_an_array_keeps_its_channels(desk, source, shape):
    pixels = RANDOM.random(shape, np.float32)
    got = desk.run(f"{source}:shift", "@src", "dst", "--on", "local", src=pixels)
    assert_same(got, shifted(pixels).squeeze())


def test_integers_are_not_scaled_for_a_kernel_that_reads_integers(desk, source):
    pixels = RANDOM.integers(0, 60000, (5, 8, 4), np.uint16)
    assert_same(desk.run(f"{source}:twice", "@src", "dst", "--on", "local", src=pixels), 2 * pixels.astype(np.uint32))
    volume = RANDOM.integers(-99, 99, (3, 4, 5, 4), np.int64)
    got = desk.run(f"{source}:column", 3, "dst", "--on", "local", volume=volume)
    assert_same(got, volume[:, 2, 1].astype(np.int32))


def test_a_sampler_and_an_image_on_a_buffer(desk, source):
    pixels = RANDOM.random((8, 6, 4), np.float32)
    got = desk.run(f"{source}:halve", "3,4", "dst", "--on", "local", src=pixels, how="linear,clamp")
    np.testing.assert_allclose(got, pixels.reshape(4, 2, 3, 2, 4).mean(axis=(1, 3)), atol=1e-5)
    assert_same(desk.run(f"{source}:lookup", 3, "dst", "--on", "local", table=pixels[0]), pixels[0, ::2])


def test_mistakes_are_named(desk, source):
    def refused(name, grid, **arguments):
        return desk.refused(f"{source}:{name}", grid, "dst", "--on", "local", **arguments)

    pixels = np.zeros((4, 4, 4), np.float32)
    assert_says(refused("shift", "4,4", src=np.zeros((4, 4, 5), np.float32)), "src.npy", "1 to 4 channels")
    assert_says(refused("halve", "2,2", src=pixels, how="linear"), '"how"', "linear,clamp,normalized")
    assert_says(refused("halve", "2,2", src=pixels, how="linear,repeat"), "add normalized")
    assert_says(refused("halve", "3,2", src=pixels, how="nearest,none"), 'read "src"', "x is 5, size 4")


def test_a_job_file_swaps_large_images_and_runs_whole(desk, source):
    pixels = RANDOM.random((1100, 1000, 4), np.float32)
    np.save(desk / "start.npy", pixels)
    (desk / "job.toml").write_text(f"""
        buffers = {{ a = "start.npy", b = "zeros:1100x1000x4" }}
        outputs = {{ a = "end.npy" }}
        [[steps]]
        kernel = "{source}:shift"
        global = "@a"
        args = {{ src = "a", dst = "b" }}
        repeat = 5
        swap = ["a", "b"]
    """)
    report = desk.report("run", "job.toml", "--on", "local", "--split")
    assert_says(report["not_split"], "is an image")
    assert_same(desk.load("end.npy"), shifted(pixels, 5))


def test_map_shares_an_image(desk, source):
    pixels = RANDOM.random((4, 4, 4), np.float32)
    np.save(desk / "src.npy", pixels)
    (desk / "rows.csv").write_text('name,how\nmean,"linear,clamp"\ncorner,"nearest,clamp"\n')
    words = ["--on", "local", "--global", "2,2", "src=src.npy", "--rows", "rows.csv", "--out", "dst={name}.npy"]
    desk.clpool("map", f"{source}:halve", *words)
    assert_same(desk.load("corner.npy"), pixels[1::2, 1::2])
    np.testing.assert_allclose(desk.load("mean.npy"), pixels.reshape(2, 2, 2, 2, 4).mean(axis=(1, 3)), atol=1e-5)


def test_saving_an_image_as_a_png_changes_nothing_else(desk, source):
    (desk / "job.toml").write_text(f"""
        buffers = {{ a = "zeros:4x8x4", b = "zeros:4x8x4" }}
        outputs = {{ a = ["end.png", "end.npy"] }}
        [[steps]]
        fill = "a"
        value = [1.5, 0.001, 0.2, 1.0]
        [[steps]]
        kernel = "{source}:shift"
        global = "@a"
        args = {{ src = "a", dst = "b" }}
        repeat = 3
        swap = ["a", "b"]
    """)
    desk.clpool("run", "job.toml", "--on", "local")
    assert_same(desk.load("end.npy"), np.tile(np.float32([1.5, 0.001, 0.2, 1]), (4, 8, 1)))
    assert_same(np.array(Image.open(desk / "end.png")), np.tile(np.uint8([255, 0, 51, 255]), (4, 8, 1)))
    message = desk.clpool("run", "job.toml", "--on", "local", status=1, b="zeros:8x4x4").stderr
    assert_says(message, "8 x 4 rgba f32", "4 x 8 rgba f32", "cannot swap")


def test_a_mask_reads_as_0_and_1(desk, source):
    mask = RANDOM.random((5, 6)) > 0.5
    assert_same(desk.run(f"{source}:shift", "@src", "dst", "--on", "local", src=mask), shifted(mask).astype(np.float32))
