"""`clpool run JOB.toml`."""

import os
import shutil

import numpy as np
import pytest
from jobs import KERNELS, assert_same, assert_says, jacobi
from nodes import ROOT
from PIL import Image

JACOBI = """\
[buffers]
grid = "plate.npy"
next = "zeros:{n}x{n}"

[[steps]]
kernel = "jacobi"
global = [{n}, {n}]
args = {{ src = "grid", dst = "next", n = {n} }}
repeat = {repeat}
swap = ["grid", "next"]

[outputs]
grid = "result.npy"
"""


def jacobi_job(desk, n, repeat):
    """Writes jobs/jacobi.toml and its input, and returns the plate."""
    plate = np.random.default_rng(5).random((n, n), np.float32)
    (desk / "jobs").mkdir()
    np.save(desk / "jobs/plate.npy", plate)
    (desk / "jobs/jacobi.toml").write_text(JACOBI.format(n=n, repeat=repeat))
    return plate


def test_500_jacobi_steps_move_the_plate_once_each_way(desk):
    plate = jacobi_job(desk, int(os.environ.get("CLPOOL_TEST_JACOBI_SIZE", 128)), 500)
    report = desk.report("run", "jobs/jacobi.toml", "--timed")
    print(f"500 steps of {plate.shape} on {report['workers'][0]['device']}: {report['device_seconds']} s")
    assert (report["bytes_sent"], report["bytes_received"]) == (plate.nbytes, plate.nbytes)
    assert_same(desk.load("jobs/result.npy"), jacobi(plate, 500))


@pytest.mark.parametrize("repeat", [1, 2, 3, 7])
def test_names_follow_their_swaps(desk, repeat):
    plate = jacobi_job(desk, 9, repeat)
    desk.clpool("run", "jobs/jacobi.toml", "--out", "next=before.npy")
    assert_same(desk.load("jobs/result.npy"), jacobi(plate, repeat))
    assert_same(desk.load("before.npy"), jacobi(plate, repeat - 1))


def test_a_dry_run_moves_nothing(desk):
    jacobi_job(desk, 9, 500)
    report = desk.report("run", "jobs/jacobi.toml", "--dry-run")
    assert (report["bytes_sent"], report["bytes_received"]) == (0, 0)
    assert sorted(path.name for path in (desk / "jobs").iterdir()) == ["jacobi.toml", "plate.npy"]


def test_fill_copy_and_steps_that_repeat_together(desk):
    (desk / "job.toml").write_text(f"""
        version = 1
        [buffers]
        x = "x.npy"
        sum = "zeros:8"
        spare = "zeros:8"
        particles = "zeros:5"

        [[steps]]
        fill = "x"
        value = -1
        offset = 6

        [[steps]]
        repeat = 5
        [[steps.steps]]
        kernel = "saxpy"
        global = "@x"
        args = {{ x = "x", y = "sum", out = "spare", a = 1 }}
        [[steps.steps]]
        copy = "spare"
        to = "sum"
        from_offset = 2
        to_offset = 2

        [[steps]]
        fill = "particles"
        value = [3, [1, 2, 0.5], [[1, 2], [3, 4]], [[1, 2, 3], [4, 5, 6]]]

        [[steps]]
        kernel = "{KERNELS}:age_particles"
        global = 1
        args = {{ particles = "particles", by = [0, 0] }}

        [outputs]
        sum = "sum.npy"
        particles = "particles.npy"
    """)
    desk.clpool("run", "job.toml", x=np.arange(8), a=2)
    assert desk.load("sum.npy").tolist() == [0, 0, 20, 30, 40, 50, -10, -10]
    particles = desk.load("particles.npy")
    assert particles["at"].tolist() == [[1, 2, 3.5]] + 4 * [[1, 2, 0.5]]
    assert particles["limits"]["high"].tolist() == 5 * [[2, 4]]


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("repeat =", "repaet =", [":9:", 'did you mean "repeat"']),
        ("kernel =", "kernal =", [":6:", 'did you mean "kernel"']),
        ("[outputs]", "[output]", [":12:", 'did you mean "outputs"']),
        ('"jacobi"', '"jacobbi"', [":6:", "jacobbi"]),
        ("repeat = 500", "repeat = 2.5", [":9:", "whole number"]),
        ("repeat = 500", "repeat = 1e30", [":9:", "whole number"]),
        ("repeat = 500", "repeat = ", [":9:"]),
        ("repeat = 500", "local = [4096, 4096]", [":6:", "4096"]),
        ('dst = "next"', 'dst = "nxet"', [":8:", 'did you mean "next"']),
        ('src = "grid"', 'scr = "grid"', [":8:", 'did you mean "src"']),
        ("n = 9", "n = -9", [":8:", '"n"', "out of range"]),
        (", n = 9", "", [":6:", '"n"', "missing"]),
        ("zeros:9x9", "zeros:9x8", [":10:", "81", "72"]),
        ('"next"]', '"grid"]', [":10:", "twice"]),
        ("plate.npy", "absent.npy", [":2:", "absent.npy"]),
        ('grid = "result', 'gird = "result', [":13:", 'did you mean "grid"']),
        ("[buffers]", "version = 2\n[buffers]", [":1:", "version 2"]),
        (
            "[outputs]",
            '[[steps]]\ncopy = "grid"\nto = "next"\nto_offset = 1\n[outputs]',
            [":13: step 2 (copy)", "1..82"],
        ),
        ("[outputs]", '[[steps]]\ncopy = "grid"\nto = "grid"\n[outputs]', [":13: step 2 (copy)", "overlap"]),
        ("[outputs]", "[" + "a." * 100_000 + "b]", [":12:", "dots"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_is_reported_with_its_line(desk, old, new, parts):
    jacobi_job(desk, 9, 500)
    job = desk / "jobs/jacobi.toml"
    job.write_text(job.read_text().replace(old, new))
    assert_says(desk.clpool("run", job, "--dry-run", status=1).stderr, "jacobi.toml" + parts[0], *parts[1:])


@pytest.fixture(scope="module")
def examples(worker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy") / "examples"
    shutil.copytree(ROOT / "kernels/examples", folder, ignore=shutil.ignore_patterns("*.png", "*.npy"))
    for source in folder.glob("*.cl"):
        worker.clpool("allow", source)
    return folder


def test_the_heat_example(desk, examples):
    desk.clpool("run", examples / "heat.toml")
    plate = np.load(examples / "heat.npy")
    assert plate[0, 48:208].tolist() == [100] * 160
    assert plate[-1].sum() == 70 * 120
    np.testing.assert_allclose(plate, plate[:, ::-1], atol=1e-3)
    assert 0 < abs(jacobi(plate) - plate).max() < 0.01
    assert Image.open(examples / "heat.png").getpixel((128, 0)) == (255, 255, 255, 255)


def test_the_image_example(desk, examples):
    desk.clpool("run", examples / "image.toml", iterations=100)
    soft, inked = (np.array(Image.open(examples / name), float) for name in ["softened.png", "inked.png"])
    rows = np.pad(soft[..., :3] @ [0.299, 0.587, 0.114] / 255, 1, "edge")
    across, down = rows[:, 2:] - rows[:, :-2], rows[2:] - rows[:-2]
    slope = np.hypot(across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:])
    assert slope.max() > 0.5
    np.testing.assert_allclose(inked[..., :3], soft[..., :3] * (1 - 1.5 * slope[..., None]).clip(0), atol=0.6)


def test_the_galaxy_example(desk, examples):
    job = examples / "galaxy.toml"
    job.write_text(job.read_text().replace("2048", "256"))
    desk.clpool("run", job)
    bodies = np.load(examples / "galaxy.npy")
    assert bodies[:, 3].sum() == pytest.approx(1.2)
    assert 0.4 < np.median(np.hypot(*(bodies - bodies[0]).T[:2])) < 0.8
    assert Image.open(examples / "galaxy.png").size == (512, 512)
