"""darktable exposes, sharpens, saturates and shrinks a picture, on OpenCL and on the CPU."""

import re
import struct
from pathlib import Path

import numpy as np
from checking import compare, picture, run, write_ppm

# Each module's version and parameters.
MODULES = {
    "exposure": (6, struct.pack("<i4fi", 0, 0.01, 0.4, 50, -4, 0)),
    "sharpen": (1, struct.pack("<3f", 2, 0.8, 0.5)),
    "velvia": (2, struct.pack("<2f", 40, 1)),
}
history = "".join(
    f'<rdf:li darktable:num="{number}" darktable:operation="{name}" darktable:enabled="1" '
    f'darktable:modversion="{version}" darktable:params="{parameters.hex()}" darktable:multi_name="" '
    'darktable:multi_priority="0"/>'
    for number, (name, (version, parameters)) in enumerate(MODULES.items())
)
Path("edit.xmp").write_text(f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="4"
  darktable:auto_presets_applied="1" darktable:history_end="{len(MODULES)}" darktable:iop_order_version="2">
<darktable:history><rdf:Seq>{history}</rdf:Seq></darktable:history>
</rdf:Description></rdf:RDF></x:xmpmeta>
""")
write_ppm("photo.ppm", picture(160, 240))


def export(name, *options):
    log = run("darktable-cli", "photo.ppm", "edit.xmp", name, "--width", 180, "--hq", "true", "--core", *options)
    _kind, size, _scale, pixels = Path(name).read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(pixels[-width * height * 12 :], "<f4").reshape(height, width, 3), log


want, _ = export("cpu.pfm", "--disable-opencl")
got, log = export("opencl.pfm", "-d", "opencl", "-d", "perf", "--conf", "opencl=true")
for name in MODULES:
    assert re.search(rf"processed `{name}' on GPU", log), f"{name} fell back to the CPU"
# Its kernel sharpens the border, and its code for the CPU does not.
inside = np.s_[8:-8, 8:-8]
compare("export", got[inside], want[inside], 2e-3)
