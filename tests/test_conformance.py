"""The gate that a device passes before it takes jobs, and strict floats between devices."""

import pytest
from nodes import OCLGRIND, POCL, WITHOUT_CHECKS

pytestmark = pytest.mark.skipif(not POCL, reason="needs PoCL, whose build flags can spoil a device")
WRONG_SQUARE_ROOT = "-D_cl_sqrt=_cl_cbrt"
JOB = ["run", "saxpy", "--global", 4, "x=zeros:4", "y=zeros:4", "a=1", "--out", "out=out.npy"]


def worker_on(nodes, driver, **environment):
    node = nodes("big").init()
    node.forget_passes()
    node.environment |= {"OCL_ICD_VENDORS": str(driver), **environment}
    node.start().clpool("allow", "--builtin")
    return node, node.status()["big"]["devices"][0]


@pytest.mark.skipif(not OCLGRIND.exists(), reason="needs Oclgrind")
def test_the_reference_interpreter_agrees_with_the_expected_values(nodes):
    node, device = worker_on(nodes, OCLGRIND)
    assert "Oclgrind" in device["name"]
    assert (device["problem"], device["strict_floats"]) == ("", True)
    assert "Invalid" not in node.log()


def test_a_device_that_computes_wrongly_takes_no_jobs(nodes):
    node, device = worker_on(nodes, POCL, **WITHOUT_CHECKS)
    assert "failed the conformance suite" in device["problem"]
    assert device["problem"] in node.clpool("status").stdout
    assert "conformance" in node.refused(*JOB)


def test_a_failure_in_strict_floats_turns_off_only_that_mode(nodes):
    node, device = worker_on(nodes, POCL, POCL_EXTRA_BUILD_FLAGS=WRONG_SQUARE_ROOT)
    assert not device["strict_floats"]
    assert '"strict: ' in node.clpool("status").stdout
    node.clpool(*JOB)
    assert "strict" in node.refused(*JOB, "--float", "strict")


def test_a_pass_is_remembered(nodes):
    node, device = worker_on(nodes, POCL)
    assert (device["problem"], device["strict_floats"]) == ("", True)
    node.stop()
    node.environment["POCL_EXTRA_BUILD_FLAGS"] = WRONG_SQUARE_ROOT
    assert node.start().status()["big"]["devices"][0]["strict_floats"]
    node.stop()
    node.forget_passes()
    assert not node.start().status()["big"]["devices"][0]["strict_floats"]


def test_a_kernel_with_no_right_form_goes_elsewhere_or_is_refused(nodes):
    node, device = worker_on(nodes, POCL, POCL_EXTRA_BUILD_FLAGS="-D_cl_atomic_max=_cl_atomic_min")
    assert '"groups: local atomics"' in device["problem"]
    node.clpool(*JOB)
    job = ["run", "reduce_sum", "--global", 256, "x=zeros:256", "sums=zeros:1", "n=256", "--out", "sums=out.npy"]
    assert "driver miscompiles" in node.refused(*job)
    nodes.worker("sound", admin=node)
    assert "Ran on sound" in node.clpool(*job).stderr
