"""deploy/clpool.sbatch on real slurmctld and slurmd, in namespaces, with the GPUs of support/stand_in_gpus.cpp."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from namespaces import TOOLS
from nodes import BUILD, POCL, ROOT

pytestmark = pytest.mark.skipif("CLPOOL_TEST_SLURM" not in os.environ, reason="CLPOOL_TEST_SLURM is not set")

CONFIG = """
ClusterName=test
SlurmctldHost=head(192.0.2.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
StateSaveLocation=/run/slurm
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
GresTypes=gpu
NodeName=one NodeHostname=head NodeAddr=192.0.2.1 Port=7001 CPUs=4 Gres=gpu:3
NodeName=two NodeHostname=head NodeAddr=192.0.2.1 Port=7002 CPUs=4 Gres=gpu:3
PartitionName=all Nodes=ALL Default=YES
"""

CLUSTER = """
mount -t tmpfs tmpfs /run; mkdir /run/slurm; hostname head
ip link set lo up; ip link add eth0 type veth peer eth1; ip address add 192.0.2.1/24 dev eth0
ip link set eth0 up; ip link set eth1 up
mknod gpu0 c 1 3; mknod gpu1 c 1 5; mknod gpu2 c 1 7
slurmctld; slurmd -N one; slurmd -N two
until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 0.2; done
idle() { while [ -n "$(squeue -h)" ]; do sleep 0.2; done; }

script=$0
# usage: job NAME VENDOR OPTIONS COMMAND
job() {
    STAND_IN_VENDOR=$2 LD_PRELOAD=$PWD/gpus.so sbatch --wait -o "$1.out" $3 "$script" sh -ec "
        clpool status --json >$1.json; $4" || echo $? >"$1.failed"
}

# Another job holds the first GPU of each node.
other=$(sbatch --parsable -N2 --gres=gpu:1 --wrap 'sleep 600')
for vendor in nvidia amd intel careless; do job $vendor $vendor '-N1 --gres=gpu:1' true; done
job no-gpu careless '-N1 -c1' 'LD_PRELOAD= clpool exec -- clinfo --raw >no-gpu.clinfo'
job by-task nvidia '-N1 -n2 --gpus-per-task=1' true
job by-task-and-cpu nvidia '-N1 -n2 -c1 --gpus-per-task=1' true
job by-gpu nvidia '-N1 --gpus=2 --ntasks-per-gpu=1' true
job uneven nvidia '-N2 --gpus=3' true
job no-driver absent '-N1 --gres=gpu:1' true

# Two pools share both nodes, and each waits until the other has run.
fill='clpool run fill.cl --publish --split --json --global 4096'
job left nvidia '-N2 --gres=gpu:1' "$fill --out out=left.npy >left.run; until [ -e right.npy ]; do sleep 0.2; done" &
job right nvidia '-N2 --gres=gpu:1' "$fill --out out=right.npy >right.run; until [ -e left.npy ]; do sleep 0.2; done"
wait
scancel "$other"; idle

job failing absent -N2 'exit 7'
cancelled=$(sbatch --parsable -N2 -o cancelled.out "$script" sh -c 'touch started; sleep 600')
until [ -e started ]; do sleep 0.2; done
scancel "$cancelled"; idle
pgrep -l clpool >processes || true
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The folder in which the cluster has run its jobs."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-2]\n")
    (folder / "fill.cl").write_text("kernel void fill(global int* out) { out[get_global_id(0)] = get_global_id(0); }")
    (folder / "tmp").mkdir()
    compile_gpus = ["g++", "-std=c++23", "-shared", "-fPIC", ROOT / "tests/support/stand_in_gpus.cpp"]
    subprocess.run([*compile_gpus, "-o", folder / "gpus.so"], check=True)
    environment = {
        **TOOLS,
        "SLURM_CONF": str(folder / "slurm.conf"),
        "TMPDIR": str(folder / "tmp"),
        "PATH": f"{BUILD / 'bin'}:{TOOLS['PATH']}",
        "OCL_ICD_VENDORS": str(POCL),
    }
    apart = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
    command = [*apart, "bash", "-ec", CLUSTER, ROOT / "deploy/clpool.sbatch"]
    done = subprocess.run(command, cwd=folder, env=environment, timeout=900)
    assert done.returncode == 0, [file.read_text() for file in folder.glob("*.out")]
    return folder


def gpus(results, job):
    """Those that each worker of that job's pool served."""
    assert not (results / f"{job}.failed").exists(), (results / f"{job}.out").read_text()
    nodes = json.loads((results / f"{job}.json").read_text())["nodes"]
    return [[each["name"] for each in node["devices"] if each["kind"] == "gpu"] for node in nodes if not node["self"]]


@pytest.mark.parametrize("vendor", ["nvidia", "amd", "intel"])
def test_a_job_gets_the_gpu_that_slurm_assigned(results, vendor):
    assert gpus(results, vendor) == [["GPU 1"]]


def test_a_job_gets_all_of_its_gpus_however_it_asked(results):
    assert (
        gpus(results, "by-task") == gpus(results, "by-task-and-cpu") == gpus(results, "by-gpu") == [["GPU 1", "GPU 2"]]
    )
    assert sorted(gpus(results, "uneven")) == [["GPU 1"], ["GPU 1", "GPU 2"]]


def test_a_job_that_sees_other_gpus_does_not_run(results):
    assert "Slurm assigned 1 GPUs, and OpenCL shows 3" in (results / "careless.out").read_text()
    assert (results / "careless.failed").exists() and not (results / "careless.json").exists()


def test_a_job_without_a_gpu_has_the_cpu(results):
    assert gpus(results, "no-gpu") == gpus(results, "no-driver") == [[]]
    assert re.search(r"CL_DEVICE_MAX_COMPUTE_UNITS +1\n", (results / "no-gpu.clinfo").read_text())
    assert "Slurm assigned 1 GPUs, and OpenCL shows 0" in (results / "no-driver.out").read_text()


def test_two_pools_share_the_nodes_but_no_gpu(results):
    for left, right in zip(gpus(results, "left"), gpus(results, "right"), strict=True):
        assert sorted(left + right) == ["GPU 1", "GPU 2"]
    for job in ["left", "right"]:
        assert np.array_equal(np.load(results / f"{job}.npy"), np.arange(4096))
        report = json.loads((results / f"{job}.run").read_text())
        assert {worker["name"] for worker in report["workers"]} == {"one", "two"}


def test_the_status_is_passed_on_and_nothing_is_left(results):
    assert (results / "failing.failed").read_text() == "7\n"
    assert (results / "processes").read_text() == ""
    assert list((results / "tmp").iterdir()) == []
