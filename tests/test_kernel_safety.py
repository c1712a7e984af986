"""The tests of rewritten kernels once more, on an interpreter that reports every invalid access."""

import os
import shutil
import subprocess
import tempfile

import pytest
from nodes import BUILD


@pytest.mark.skipif(shutil.which("oclgrind") is None, reason="needs Oclgrind")
def test_rewritten_kernels_make_no_invalid_access(tmp_path):
    log = tmp_path / "oclgrind.log"
    command = ["oclgrind", "--log", log, BUILD / "tests" / "compiler", "~[long]"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    assert log.read_text() == ""


@pytest.mark.skipif(shutil.which("oclgrind") is None, reason="needs Oclgrind")
def test_generated_image_kernels_make_no_invalid_access():
    # A pipe, as each executor would empty a file. The sandbox allows /dev/shm.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.mkfifo(f"{folder}/log")
        with open(os.open(f"{folder}/log", os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as log:
            driver = {"OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so", "OCLGRIND_LOG": f"{folder}/log"}
            command = [BUILD / "tests" / "library", "generated kernels get OpenCL's values from images*"]
            result = subprocess.run(command, env=os.environ | driver, capture_output=True, text=True, timeout=900)
            assert log.read(4096) is None
    assert result.returncode == 0, result.stdout + result.stderr
