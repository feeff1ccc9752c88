"""Runs an `asz` command in this process, which saves the second that an interpreter takes to start."""

import contextlib
import os
import subprocess
import threading
import time
from unittest import mock

import tzlocal
from click.testing import CliRunner

# The environment, the working folder and the standard streams belong to the whole process.
_turn = threading.Lock()


def _read_time_zone():
    time.tzset()
    tzlocal.reload_localzone()


def run_asz(arguments, folder, environment):
    from asz_collector.cli import main

    with _turn, contextlib.ExitStack() as stack:
        stack.callback(_read_time_zone)
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        stack.enter_context(contextlib.chdir(folder))
        _read_time_zone()
        result = CliRunner().invoke(main, arguments, prog_name="asz", catch_exceptions=False)
    return subprocess.CompletedProcess(["asz", *arguments], result.exit_code, result.stdout, result.stderr)
