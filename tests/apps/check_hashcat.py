"""hashcat finds words again from their SHA-256, by a word list and by rules that it applies on the device."""

import hashlib
from pathlib import Path

from checking import run

words = ["Worker7", "lenrek", "bufferbuffer"]
hashes = {hashlib.sha256(word.encode()).hexdigest(): word for word in words}
Path("hashes").write_text("\n".join(hashes) + "\n")
Path("words").write_text("\n".join(["device", "worker", "kernel", "buffer", *(f"other{n}" for n in range(500))]) + "\n")
Path("rules").write_text(":\nc $7\nr\nd\n")
only_opencl = ["--backend-ignore-cuda", "--backend-ignore-hip", "--opencl-device-types=1,2,3", "--hwmon-disable"]
# It would try many sizes of group, and PoCL compiles the kernel again for each.
one_size = ["--force", "--kernel-threads=8"]
run("hashcat", *only_opencl, *one_size, "-O", "-m1400", "--rules-file=rules", "--outfile=found", "hashes", "words")
assert dict(line.split(":") for line in Path("found").read_text().split()) == hashes
