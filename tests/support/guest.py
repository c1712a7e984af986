"""A Debian machine under QEMU, with real systemd and no network. Making one needs root, and Debian's mirror."""

import os
import shutil
import subprocess
from pathlib import Path

from nodes import BUILD

FOLDER = Path(os.environ.get("CLPOOL_GUEST", BUILD / "guest"))
ROOT_FOLDER = FOLDER / "root"
UNIT = """[Unit]
After=multi-user.target
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Environment=HOME=/root
ExecStart=/bin/bash -eux /root/test.sh
StandardOutput=tty
TTYPath=/dev/ttyS0
"""


def in_root(script):
    subprocess.run(["unshare", "--mount", "chroot", ROOT_FOLDER, "sh", "-ec", script], check=True)


def make_root():
    """Kept between runs. The kernel is only unpacked, as it needs no initrd."""
    if (FOLDER / "made").exists():
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", ROOT_FOLDER], check=True)
    in_root("""
        export DEBIAN_FRONTEND=noninteractive
        apt-get update
        apt-get install -y --no-install-recommends systemd-sysv udev dbus sudo pocl-opencl-icd
        cd /tmp
        apt-get download $(apt-cache depends linux-image-cloud-amd64 | sed -n 's/ *Depends: //p')
        dpkg-deb --fsys-tarfile linux-image*.deb | tar -x -C / ./boot
        rm linux-image*.deb
    """)
    (FOLDER / "made").touch()


def run_in_guest(script, package, scratch):
    """Boots a new machine that has the package in /root, and its dependencies installed. Gives the console's output."""
    make_root()
    shutil.copy(package, ROOT_FOLDER / "root/clpool.deb")
    in_root('apt-get satisfy -y --no-install-recommends "$(dpkg-deb --field /root/clpool.deb Depends)"; apt-get clean')
    shutil.copy(script, ROOT_FOLDER / "root/test.sh")
    (ROOT_FOLDER / "etc/systemd/system/test.service").write_text(UNIT)
    disk, console = scratch / "disk", scratch / "console"
    subprocess.run(["mkfs.ext4", "-q", "-d", ROOT_FOLDER, disk, "3G"], check=True)
    boot = "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 systemd.wants=test.service systemd.mask=getty.target"
    machine = ["-m", "2G", "-smp", "2", "-cpu", "Nehalem", "-nic", "none", "-display", "none", "-no-reboot"]
    machine += ["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe", "-device", "nvme,drive=disk,serial=1"]
    machine += ["-kernel", next(ROOT_FOLDER.glob("boot/vmlinuz-*")), "-append", boot, "-serial", f"file:{console}"]
    subprocess.run(["qemu-system-x86_64", *machine], check=True, timeout=1800)
    disk.unlink()
    return console.read_text(errors="replace")
