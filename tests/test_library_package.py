"""libclpool as other projects get it, and the build's own guard over the range rules."""

import os
import re
import shutil
import subprocess

import pytest
from nodes import BUILD, ROOT, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED or not (BUILD / "CMakeCache.txt").exists(), reason="needs a plain build")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_and_run_consumer(folder, client, *settings):
    shutil.copytree(ROOT / "tests" / "consumer", folder / "project")
    run("cmake", "-S", folder / "project", "-B", folder / "build", "-G", "Ninja", *settings)
    run("cmake", "--build", folder / "build", "--parallel", str(os.cpu_count()))
    assert run(folder / "build" / "saxpy", env=client.environment) == "12.5 25 37.5\n"


def test_find_package_from_an_install(tmp_path, client):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix", umask=0o077)
    assert run("find", tmp_path / "prefix", "-path", f"{tmp_path}/prefix/*clpool*", "!", "-perm", "-o+r") == ""
    for header in (tmp_path / "prefix" / "include").rglob("*.hpp"):
        assert not re.search(r'#include ("|<(google|openssl|CL)/)', header.read_text()), header
    build_and_run_consumer(tmp_path, client, f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")


def test_fetch_content_builds_the_client_without_clang(tmp_path, client):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns("build", ".git"))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *words)
    quickly = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    build_and_run_consumer(tmp_path, client, f"-DCLPOOL_URL=file://{origin}", *quickly)
    assert not re.search(r"llvm|libclang|OpenCL_", (tmp_path / "build" / "CMakeCache.txt").read_text(), re.IGNORECASE)


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("fixed64 other = 9;", "Barrier.other has no rule"),
        ("uint64 spare_buffer = 9;", "Barrier.spare_buffer has no rule"),
        ("Discard inner = 9;", "Barrier.inner hides a range"),
        ('fixed64 b = 9; uint64 at = 10 [(range) = {buffer: "b" linear: "at"}];', "needs an access"),
    ],
)
def test_the_build_fails_if_a_buffer_field_has_no_rule(tmp_path, field, complaint):
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    schema = tmp_path / "proto" / "commands.proto"
    schema.write_text(schema.read_text().replace("message Barrier {}", f"message Barrier {{ {field} }}"))
    run("protoc", "-Iclpool/proto=proto", "-I/usr/include", "-oset", "proto/commands.proto", cwd=tmp_path)
    generator = [BUILD / "proto" / "clpool_range_rules", "set", "rules.h"]
    done = subprocess.run(generator, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert complaint in done.stderr
