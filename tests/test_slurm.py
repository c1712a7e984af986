"""deploy/clpool.sbatch on real slurmctld and slurmd, in namespaces."""

import os
import subprocess

import numpy as np
import pytest
from namespaces import TOOLS
from nodes import BUILD, ROOT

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
NodeName=one NodeHostname=head NodeAddr=192.0.2.1 Port=7001 CPUs=2 Gres=gpu:2
NodeName=two NodeHostname=head NodeAddr=192.0.2.1 Port=7002 CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""

CLUSTER = """
mount -t tmpfs tmpfs /run; mkdir /run/slurm; hostname head
ip link set lo up; ip link add eth0 type veth peer eth1; ip address add 192.0.2.1/24 dev eth0
ip link set eth0 up; ip link set eth1 up
mknod gpu0 c 1 3; mknod gpu1 c 1 5
slurmctld; slurmd -N one; slurmd -N two
until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 0.2; done
idle() { while [ -n "$(squeue -h)" ]; do sleep 0.2; done; }

# Another job holds the first GPU of each node.
other=$(sbatch --parsable -N2 --gres=gpu:1 --wrap 'sleep 600')
sbatch --wait -N2 --gres=gpu:1 -o job.out "$0" sh -ec '
    for node in one two; do clpool run ./fill.cl --publish --on $node --global 3 --out out=$node.npy; done
    for pid in $(pgrep -x clpoold); do grep -az ^CUDA_VISIBLE /proc/$pid/environ | tr "\\0" "\\n"; done >seen'
scancel "$other"; idle

sbatch --wait -N2 -o failing.out "$0" sh -c 'exit 7' || echo $? >status
job=$(sbatch --parsable -N2 -o cancelled.out "$0" sh -c 'touch started; sleep 600')
until [ -e started ]; do sleep 0.2; done
scancel "$job"; idle
pgrep -l clpool >left || true
"""


def test_a_pool_inside_an_allocation(tmp_path):
    (tmp_path / "slurm.conf").write_text(CONFIG.format(folder=tmp_path))
    (tmp_path / "gres.conf").write_text(f"Name=gpu File={tmp_path}/gpu[0-1]\n")
    (tmp_path / "fill.cl").write_text("kernel void fill(global int* out) { out[get_global_id(0)] = get_global_id(0); }")
    (tmp_path / "tmp").mkdir()
    environment = {**TOOLS, "SLURM_CONF": str(tmp_path / "slurm.conf"), "TMPDIR": str(tmp_path / "tmp")}
    environment["PATH"] = f"{BUILD / 'bin'}:{TOOLS['PATH']}"
    apart = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
    command = [*apart, "bash", "-ec", CLUSTER, ROOT / "deploy/clpool.sbatch"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, timeout=600)
    assert done.returncode == 0, [file.read_text() for file in tmp_path.glob("*.out")]

    for node in ["one", "two"]:
        assert np.load(tmp_path / f"{node}.npy").tolist() == [0, 1, 2]
    assert set((tmp_path / "seen").read_text().split()) == {"CUDA_VISIBLE_DEVICES=1"}
    assert (tmp_path / "status").read_text() == "7\n"
    assert (tmp_path / "left").read_text() == ""
    assert list((tmp_path / "tmp").iterdir()) == []
