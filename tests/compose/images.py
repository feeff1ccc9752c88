"""Makes stand-ins for the official base images from Debian's and conda-forge's packages."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

IS_OFFICIAL = bool(os.environ.get("ASZ_TEST_OFFICIAL_IMAGES"))
RECIPES = Path(__file__).with_name("stand_ins")
TARGETS = {"PYTHON_IMAGE": "python", "POSTGRES_IMAGE": "postgres", "NGINX_IMAGE": "nginx"}


def from_conda_forge(prefix, *arguments):
    options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge", f"--prefix={prefix}"]
    subprocess.run(["micromamba", "create", *options, *arguments], check=True)


def stand_ins():
    """The variables that make compose use them. They are kept until their recipes change."""
    recipes = b"".join(file.read_bytes() for file in sorted(RECIPES.iterdir()))
    version = hashlib.sha256(recipes).hexdigest()[:12]
    tags = {target: f"asz-stand-in-{target}:{version}" for target in TARGETS.values()}
    if missing := [target for target, tag in tags.items() if not _exists(tag)]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as builders:
            shutil.copytree(RECIPES, folder, dirs_exist_ok=True)
            debian = builders.submit(_debian)
            from_conda_forge(f"{folder}/python", "--relocate-prefix=/usr/local", "--always-copy", "python=3.12", "pip")
            build = ["docker", "build", "--quiet", f"--build-arg=DEBIAN={debian.result()}", folder]
            list(
                builders.map(lambda it: subprocess.run([*build, f"--target={it}", "-t", tags[it]], check=True), missing)
            )
    return {variable: tags[target] for variable, target in TARGETS.items()}


def _debian():
    tag = "asz-stand-in-debian:bookworm"
    if not _exists(tag):
        slim = ["--variant=apt", "--include=passwd,ca-certificates", "--dpkgopt=path-exclude=/usr/share/doc/*"]
        files = subprocess.run(["mmdebstrap", "--quiet", *slim, "bookworm"], stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(
            ["docker", "import", "--change=ENV DEBIAN_FRONTEND=noninteractive", "-", tag], input=files, check=True
        )
    return tag


def _exists(tag):
    return subprocess.run(["docker", "image", "inspect", tag], capture_output=True, check=False).returncode == 0
