"""The releases, as git has them, and the files that they wrote."""

import json
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
import zstandard

COMMITS = {"0.1.0": "bc04420", "0.2.0": "ffc7924"}
PROJECT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parent / "fixtures"


def unpack(version, folder):
    archive = subprocess.run(["git", "archive", COMMITS[version]], cwd=PROJECT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"git does not have the commit {COMMITS[version]} here")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    return folder


def python(tree, *arguments, env, cwd=None):
    """Runs Python with the packages of `tree` before the installed ones, and returns what it prints."""
    path = ":".join(str(tree / it) for it in ("proto", "agents", "assembler", "collector", ""))
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=env | {"PYTHONPATH": path}, cwd=cwd or tree, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def fixture(version, name):
    return zstandard.decompress((FIXTURES / version / f"{name}.zst").read_bytes())


def answers(version):
    return json.loads(fixture(version, "answers.json"))
