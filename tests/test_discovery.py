"""Which devices a machine with several drivers offers. support/two_drivers.cpp stands in for GPUs and their drivers."""

import re
import shutil

import pytest
from jobs import assert_says
from nodes import BUILD, POCL, ROOT, SANITIZED

RUSTICL = next((BUILD / "drivers/rusticl").rglob("libRusticlOpenCL.so.1"), None)
needs_rusticl = pytest.mark.skipif(not RUSTICL or not POCL, reason="needs PoCL, and rusticl from `./dev drivers`")


def devices_of(node):
    """A config that picks none of them has them listed."""
    found = node.configure('devices = ["abacus"]').clpool("doctor", status=1).stdout
    assert "this machine has" in found, found
    return re.findall(r"^ +\d+: (.*)", found, re.MULTILINE)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        (["AMD rocm 1002 amd 0 c3 0 0", "rusticl mesa 1002 khr 0 c3 0 0"], ["rocm"]),
        (["rusticl mesa 1002 khr 1 3 2 1", "AMD rocm 1002 amd 1 3 2 1"], ["rocm"]),
        (
            ["rusticl small 1002 khr 0 4 0 0", "rusticl big 1002 khr 0 3 0 0", "AMD rocm 1002 amd 0 3 0 0"],
            ["rocm", "small"],
        ),
        (["Clover old 1002 none 0 3 0 0", "rusticl mesa 1002 khr 0 3 0 0"], ["mesa"]),
        (["Clover old 1002 none 0 3 0 0", "AMD rocm 1002 amd 0 3 0 0"], ["rocm"]),
        (["Clover old 1002 none 0 3 0 0", "Intel neo 8086 khr 0 0 2 0"], ["neo", "old"]),
        (["rusticl mesa 8086 khr 0 0 2 0", "Intel neo 8086 khr 0 0 2 0"], ["neo"]),
        (["NVIDIA cuda 10de nvidia 0 81 2 1", "Other again 10de khr 0 81 2 1"], ["cuda"]),
        # Virtual machines tell cards apart by their domains alone, and the parts of one card share an address.
        (["AMD rocm 1002 amd 1 0 0 0", "NVIDIA cuda 10de khr 2 0 0 0"], ["rocm", "cuda"]),
        (["Intel neo 8086 khr 1 0 0 0", "rusticl mesa 8086 khr 2 0 0 0"], ["neo", "mesa"]),
        (["AMD left 1002 amd 0 3 0 0", "AMD right 1002 amd 0 3 0 0"], ["left", "right"]),
    ],
)
def test_each_card_counts_once(nodes, gpus, expected):
    node = nodes("big")
    node.environment |= {"LD_PRELOAD": str(BUILD / "tests/two_drivers.so"), "STAND_IN_DRIVERS": "\n".join(gpus)}
    assert devices_of(node) == expected


@pytest.fixture
def mesa_node(nodes, tmp_path):
    """A node whose one driver is rusticl."""
    (tmp_path / "vendors").mkdir()
    (tmp_path / "vendors/a.icd").write_text(f"{RUSTICL}\n")
    node = nodes("big").share_passes()
    for name in "OCL_ICD_FILENAMES", "RUSTICL_ENABLE":
        node.environment.pop(name, None)
    node.environment["OCL_ICD_VENDORS"] = str(tmp_path / "vendors")
    return node


@needs_rusticl
def test_doctor_says_what_rusticl_needs(mesa_node):
    mesa_node.environment["RUSTICL_ENABLE"] = "misspelt"
    found = mesa_node.clpool("doctor", status=1).stdout
    assert re.search(r'problem .*rusticl.*"misspelt"\n.*remedy: set RUSTICL_ENABLE=radeonsi.*llvmpipe', found)
    found = mesa_node.configure('devices = ["gpu"]').clpool("doctor", status=1).stdout
    assert_says(found, "RUSTICL_ENABLE=radeonsi", 'no device fits "gpu"')

    # To take jobs, the device must have been found again by an executor in the sandbox.
    mesa_node.environment["RUSTICL_ENABLE"] = "llvmpipe"
    found = mesa_node.configure("").clpool("doctor").stdout
    assert "device 0, llvmpipe" in found and "RUSTICL_ENABLE" not in found


@needs_rusticl
def test_the_cpu_counts_once_and_not_through_mesa(mesa_node, tmp_path):
    mesa_node.environment["RUSTICL_ENABLE"] = "llvmpipe"
    assert ["llvmpipe" in name for name in devices_of(mesa_node)] == [True]
    shutil.copy(POCL, tmp_path / "vendors/z.icd")
    assert ["llvmpipe" in name for name in devices_of(mesa_node)] == [False]


@needs_rusticl
def test_the_service_enables_gpus_and_not_the_cpu(mesa_node):
    enabled = re.search("^Environment=RUSTICL_ENABLE=(.*)", (ROOT / "deploy/clpool.service").read_text(), re.MULTILINE)[
        1
    ]
    assert {"radeonsi", "iris"} <= set(enabled.split(","))
    mesa_node.environment["RUSTICL_ENABLE"] = enabled
    assert not any("llvmpipe" in name for name in devices_of(mesa_node))
