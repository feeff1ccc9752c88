"""The command that `asz-agent run` wraps. This module loads no library, so that the command starts without delay."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from shutil import which

_FORWARDED = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")


class Command:
    def __init__(self, arguments: Sequence[str]) -> None:
        """Starts the command with this process's streams and environment. Raises OSError if it cannot be run."""
        self._process: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []
        for number in (getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)):
            # Under nohup a signal is ignored, and the command inherits that.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._forward)
        # On Windows, only a search of the PATH finds a script such as claude.cmd.
        program = which(arguments[0]) if sys.platform == "win32" else None
        self._process = subprocess.Popen([program or arguments[0], *arguments[1:]], close_fds=False)
        for number in self._early_signals:
            self._process.send_signal(number)

    def wait(self) -> int:
        """Returns the exit code as a shell reports it, which is 128 + N after signal N."""
        assert self._process
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def _forward(self, number: int, _: object) -> None:
        if self._process is None:
            self._early_signals.append(number)
        # A terminal signals the command itself, and many programs take a second Ctrl-C as an order to quit.
        elif not (signal.Signals(number).name in _FROM_THE_KEYBOARD and _is_in_the_foreground()):
            self._process.send_signal(number)


def _is_in_the_foreground() -> bool:
    if sys.platform != "win32":
        with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return sys.platform == "win32"
