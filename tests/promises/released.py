"""The first release, as git has it, and the files that it wrote."""

import json
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
import zstandard

COMMIT = "bc04420"
PROJECT = Path(__file__).parents[2]
FIXTURES = Path(__file__).parent / "fixtures"


def unpack(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=PROJECT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"git does not have the commit {COMMIT} here")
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


def fixture(name):
    return zstandard.decompress((FIXTURES / f"{name}.zst").read_bytes())


def answers():
    return json.loads(fixture("answers.json"))
