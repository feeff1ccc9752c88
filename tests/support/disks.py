"""Gives a process a small disk of its own."""

import subprocess

import pytest


def small_disk(folder, size):
    """Returns a wrapper for `Machine.start`. Other processes see the disk at /proc/PID/root/FOLDER."""
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("user namespaces are not allowed here")
    folder.mkdir(parents=True, exist_ok=True)
    return ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o size={size} none "$0" && exec "$@"', str(folder)]
