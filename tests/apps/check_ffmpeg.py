"""FFmpeg's OpenCL filters, which work on images, against its filters for the CPU."""

import numpy as np
from checking import compare, picture, run, write_ppm

WIDTH, HEIGHT, FRAMES = 128, 96, 3
for frame in range(FRAMES):
    write_ppm(f"frame{frame}.ppm", picture(HEIGHT, WIDTH, seed=frame))
write_ppm("logo.ppm", picture(32, 48, seed=9))


def video(graph, *options):
    files = ["-i", "frame%d.ppm", "-i", "logo.ppm", "-filter_complex", graph, "-f", "rawvideo", "-y", "out.yuv"]
    run("ffmpeg", "-v", "warning", *options, *files)
    return np.fromfile("out.yuv", np.uint8).reshape(FRAMES, 3, HEIGHT, WIDTH)


# The two kinds of filter treat the border differently, and round differently.
inside = np.s_[..., 4:-4, 4:-4]
for name, options, cpu_options, inputs, levels in [
    ("avgblur", "sizeX=3:sizeY=2", "", "0", 2),
    ("sobel", "scale=0.25", "", "0", 1),
    ("overlay", "x=20:y=40", ":format=yuv444", "01", 0),
]:
    pads = "".join(f"[in{n}]" for n in inputs)
    converted, uploaded = ("".join(f"[{n}]format=yuv444p{step}[in{n}];" for n in inputs) for step in ("", ",hwupload"))
    want = video(f"{converted}{pads}{name}={options}{cpu_options},format=yuv444p")
    graph = f"{uploaded}{pads}{name}_opencl={options},hwdownload,format=yuv444p"
    got = video(graph, "-init_hw_device", "opencl=pool:0.0", "-filter_hw_device", "pool")
    compare(name, got[inside], want[inside], (levels + 0.5) / want[inside].max())
