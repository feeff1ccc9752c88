"""The service managers of Linux, macOS and Windows. Each runs the agent for one user, from their login on."""

import getpass
import os
import plistlib
import subprocess
import sys
import time
from pathlib import Path
from typing import Protocol
from xml.sax.saxutils import escape

import platformdirs

from asz_agent.credentials import write_file
from asz_agent.service.record import LOG
from asz_agent.state import StateError

NAME = "asz-agent"
# launchd gives a job 20 seconds to exit.
_BOOTOUT_SECONDS = 25
_UNIT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})


class Manager(Protocol):
    description: str

    def install(self, record: Path) -> None:
        """Installs and starts the service, replacing one that is running."""

    def uninstall(self) -> bool:
        """Removes the service, and returns whether it was installed."""

    def log(self, record: Path) -> str: ...


def of_this_system() -> Manager:
    managers: dict[str, type[Manager]] = {"darwin": Launchd, "win32": TaskScheduler}
    return managers.get(sys.platform, Systemd)()


class Systemd:
    def __init__(self) -> None:
        self._unit = platformdirs.user_config_path("systemd") / "user" / f"{NAME}.service"
        self.description = f"the systemd user unit {self._unit}"

    def install(self, record: Path) -> None:
        _call("systemctl", "--user", "daemon-reload")  # Fails where there is no systemd, before anything is written.
        command = " ".join(f'"{word.translate(_UNIT_ESCAPES)}"' for word in _command(record))
        service = f"ExecStart={command}\nRestart=on-failure\nRestartSec=30\nNice=10\n"
        unit = f"[Unit]\nDescription=asz agent\n\n[Service]\n{service}\n[Install]\nWantedBy=default.target\n"
        write_file(self._unit, unit.encode(), 0o644)
        for action in (["daemon-reload"], ["enable", NAME], ["restart", NAME]):
            _call("systemctl", "--user", *action)

    def uninstall(self) -> bool:
        if is_there := self._unit.exists():
            _call("systemctl", "--user", "disable", "--now", NAME)
            self._unit.unlink()
            _call("systemctl", "--user", "daemon-reload")
        return is_there

    def log(self, record: Path) -> str:
        return f"journalctl --user -u {NAME}"


class Launchd:
    def __init__(self) -> None:
        self._plist = Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"
        self._domain = f"gui/{Path.home().stat().st_uid}"
        self.description = f"the launchd agent {self._plist}"

    def install(self, record: Path) -> None:
        job = {
            "Label": NAME,
            "ProgramArguments": _command(record),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "ProcessType": "Background",
            "StandardErrorPath": self.log(record),
        }
        deadline = time.monotonic() + (_BOOTOUT_SECONDS if self.uninstall() else 0)
        write_file(self._plist, plistlib.dumps(job), 0o644)
        # `bootout` returns while the old agent is still stopping, and `bootstrap` fails until it has gone.
        while not _call("launchctl", "bootstrap", self._domain, str(self._plist), may_fail=time.monotonic() < deadline):
            time.sleep(0.25)

    def uninstall(self) -> bool:
        if is_there := self._plist.exists():
            _call("launchctl", "bootout", self._domain, str(self._plist), may_fail=True)  # It may not be loaded.
            self._plist.unlink()
        return is_there

    def log(self, record: Path) -> str:
        return str(Path.home() / "Library" / "Logs" / LOG)


# A task's defaults would stop it on battery, and after three days. The repetition starts one that has ended.
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <LogonTrigger><Repetition><Interval>PT5M</Interval></Repetition><UserId>{user}</UserId></LogonTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="Author"><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""


class TaskScheduler:
    def __init__(self) -> None:
        # The users of a machine share one list of tasks.
        self._task = f"{NAME}-{getpass.getuser()}"
        self.description = f"the scheduled task {self._task}"

    def install(self, record: Path) -> None:
        python, *arguments = _command(record)
        task = _TASK.format(
            user=escape("\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))),
            program=escape(str(Path(python).with_name("pythonw.exe"))),
            arguments=escape(subprocess.list2cmdline(arguments)),
        )
        self.uninstall()
        file = write_file(record.with_name("task.xml"), task.encode("utf-16"))
        try:
            _call("schtasks", "/Create", "/TN", self._task, "/XML", str(file), "/F")
        finally:
            file.unlink()
        _call("schtasks", "/Run", "/TN", self._task)

    def uninstall(self) -> bool:
        if is_there := _call("schtasks", "/Query", "/TN", self._task, may_fail=True):
            _call("schtasks", "/End", "/TN", self._task, may_fail=True)
            _call("schtasks", "/Delete", "/TN", self._task, "/F")
        return is_there

    def log(self, record: Path) -> str:
        return str(record.parent / LOG)


def _command(record: Path) -> list[str]:
    """Returns the service's command line. -P keeps the working folder off the module path."""
    return [sys.executable, "-P", "-m", "asz_agent", "service", str(record)]


def _call(*command: str, may_fail: bool = False) -> bool:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError:
        raise StateError(f"{command[0]} is not on this system; use your own supervisor to run `asz-agent`") from None
    if done.returncode and not may_fail:
        raise StateError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
    return not done.returncode
