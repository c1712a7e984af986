"""What deploy/clpool.sbatch asks of srun, under the variables that each release of Slurm sets. No Slurm is needed."""

import os
import subprocess

import pytest
from namespaces import AS_ROOT, TOOLS, why_unavailable
from nodes import BUILD, PATIENCE, ROOT


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"GPUS_PER_TASK": "2"}, "6"),
        ({"GPUS_PER_TASK": "a100:2,t4:1"}, "9"),
        ({"TRES_PER_TASK": "cpu:4,gres/gpu:2", "TRES_BIND": "gres/gpu:per_task:2"}, "6"),
        ({"TRES_PER_TASK": "cpu=4,gres/gpu=2", "TRES_BIND": "gres/gpu:per_task:2"}, "6"),
        ({"TRES_PER_TASK": "gres/gpu:a100=2,gres/gpumem=80"}, "6"),
        ({"TRES_PER_TASK": "gres/gpu:a100"}, "3"),
        ({"TRES_PER_TASK": "cpu=4", "GPUS": "5"}, "5"),
        ({}, None),
    ],
)
def test_the_step_asks_for_all_of_the_jobs_gpus_and_binds_none_to_a_task(tmp_path, variables, gpus):
    if reason := why_unavailable():
        pytest.skip(reason)
    (tmp_path / "srun").write_text("#!/bin/sh\nread -r link; env >asked\n")
    (tmp_path / "srun").chmod(0o755)
    job = {"JOB_ID": "1", "JOB_NUM_NODES": "2", "NTASKS": "3", **variables}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    environment |= {f"SLURM_{name}": value for name, value in job.items()}
    environment |= {"PATH": f"{tmp_path}:{BUILD / 'bin'}:{TOOLS['PATH']}", "TMPDIR": str(tmp_path)}
    apart = [
        "unshare",
        *AS_ROOT,
        "--net",
        "sh",
        "-ec",
        'ip link set lo up; exec "$0" true',
        ROOT / "deploy/clpool.sbatch",
    ]
    done = subprocess.run(apart, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert "a worker did not start" in done.stderr
    asked = dict(line.partition("=")[::2] for line in (tmp_path / "asked").read_text().splitlines())
    assert asked.get("SLURM_GPUS") == gpus
    assert not {"SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND"} & set(asked)
