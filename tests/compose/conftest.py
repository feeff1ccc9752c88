import os
import shutil
import subprocess
from pathlib import Path

import pytest

from samples.processes import BIN
from tests.browser.conftest import browser
from tests.compose import images
from tests.compose.stack import ROOT, Stack

__all__ = ["browser"]

PROJECT = "asz-test"


def works(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture(scope="package")
def docker(tmp_path_factory):
    """The variables that the commands need. At the end, the images that were built of asz are removed."""
    if not works("docker", "info"):
        pytest.skip("there is no Docker engine")
    variables = {"COMPOSE_PROJECT_NAME": PROJECT, "PATH": f"{BIN}:{os.environ['PATH']}"}
    if not works("docker", "compose", "version"):
        folder = tmp_path_factory.mktemp("docker")
        images.from_conda_forge(folder / "conda", "docker-compose=2")
        (folder / "cli-plugins").symlink_to(folder / "conda/bin")
        variables["DOCKER_CONFIG"] = str(folder)
    # The containers of a run that was killed start again by themselves, and hold the ports.
    down = ["docker", "compose", "--project-name", PROJECT, "down", "--volumes", "--timeout", "0"]
    subprocess.run(down, cwd=tmp_path_factory.mktemp("empty"), env=os.environ | variables, check=True)
    yield variables | ({} if images.IS_OFFICIAL else images.stand_ins())
    subprocess.run(["docker", "rmi", f"{PROJECT}-collector", f"{PROJECT}-example"], capture_output=True, check=False)


@pytest.fixture(scope="package")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in map(Path, subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()):
        if (ROOT / name).exists():
            (folder / name.parent).mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture
def stack(docker, clone, laptop):
    """Its commands run as the laptop's user would run them."""
    yield (made := Stack(clone, laptop.env | docker))
    if (clone / ".env").exists():
        made.sh("docker compose --profile example down --volumes --remove-orphans --timeout 0; rm -rf .env tls")


@pytest.fixture
def running(stack):
    stack.configure()
    stack.sh("docker compose up -d --wait")
    stack.issue_tokens()
    return stack
