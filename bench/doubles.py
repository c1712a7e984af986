"""Times emulated doubles beside a device's own, by the device's clock. See docs/doubles.md."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
CLPOOL = Path(os.environ.get("CLPOOL_BUILD", HERE.parent / "build")).resolve() / "bin" / "clpool"
KERNELS = ["stream", "multiply_add", "divide", "square_root", "exponential", "logarithm", "sine", "power"]
JOB = """
buffers = {{ x = "x.npy", out = "zeros:{items}" }}
steps = [{{ kernel = "{kernel}", global = [{items}], args = {{ x = "x", out = "out" }}, repeat = {repeat} }}]
outputs = {{ out = "{mode}.npy" }}
"""


def measure(folder: Path, kernel: str, mode: str, options: argparse.Namespace) -> tuple[str, float]:
    """The device's name, and the seconds of one dispatch in the quickest run."""
    name = f"{HERE / 'doubles.cl'}:{kernel}"
    (folder / "job.toml").write_text(JOB.format(kernel=name, mode=mode, items=options.items, repeat=options.repeat))
    command = [str(CLPOOL), "run", "job.toml", "--on", options.on, "--f64", mode, "--timed", "--json"]
    reports = [json.loads(subprocess.check_output(command, cwd=folder)) for _ in range(options.runs)]
    return reports[0]["workers"][0]["device"], min(report["device_seconds"] for report in reports) / options.repeat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", default="local", help="as for `clpool run`")
    parser.add_argument("--items", type=int, default=1 << 16, help="a GPU needs millions")
    parser.add_argument("--repeat", type=int, default=4, help="dispatches in a run")
    parser.add_argument("--runs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        np.save(folder / "x.npy", np.random.default_rng(13).uniform(0.5, 1, options.items))
        for kernel in KERNELS:
            device, native = measure(folder, kernel, "native", options)
            _, emulated = measure(folder, kernel, "emulate", options)
            np.testing.assert_allclose(np.load(folder / "emulate.npy"), np.load(folder / "native.npy"), rtol=1e-12)
            if kernel == KERNELS[0]:
                print(f"{device}, {options.items} items\n")
                print("| Kernel | Native, ms | Emulated, ms | Cost |\n|---|---|---|---|")
            print(f"| `{kernel}` | {native * 1e3:.3f} | {emulated * 1e3:.3f} | {emulated / native:.1f} |", flush=True)


if __name__ == "__main__":
    main()
