"""A real git repository, and a session that records what is really done to it."""

import json
import subprocess

from samples.claude import Session
from samples.inprocess import run_asz


class Repository:
    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir()
        self.run("git init -q -b main && git config user.name Dev && git config user.email dev@example.com")
        for name, text in files.items():
            self.put(name, text)
        self.run("git add -A && git commit -qm Start --allow-empty")

    def run(self, command, given=None):
        done = subprocess.run(command, shell=True, cwd=self.folder, input=given and given.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit(self, subject, at=None):
        """A person commits everything, by default now. Returns the hash."""
        dates = f"GIT_AUTHOR_DATE={at.isoformat()} GIT_COMMITTER_DATE={at.isoformat()} " if at else ""
        return self.run(f"git add -A && {dates}git commit -qm '{subject}' && git rev-parse HEAD").strip()

    def put(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def text(self, name):
        return (self.folder / name).read_bytes().decode() if (self.folder / name).exists() else None


class Agent:
    """Does each thing, and records it as Claude Code does. Without `reports`, as its headless children do."""

    def __init__(self, repository, stream=None, reports=True):
        self.repository, self.reports = repository, reports
        self.stream = stream or Session(cwd=str(repository.folder))

    def edit(self, name, old, new, everywhere=False):
        original = self.repository.text(name)
        assert old in original
        self.repository.put(name, original.replace(old, new, -1 if everywhere else 1))
        asked = {"old_string": old, "new_string": new, "replace_all": everywhere}
        report = {"oldString": old, "newString": new, "originalFile": original, "replaceAll": everywhere}
        self._record("Edit", name, asked, "The file has been updated.", report)

    def write(self, name, text):
        original = self.repository.text(name)
        self.repository.put(name, text)
        said = "File created successfully" if original is None else "The file has been updated."
        self._record("Write", name, {"content": text}, said, {"content": text, "originalFile": original})

    def shell(self, command):
        self.stream.tool("Bash", {"command": command}, self.repository.run(command))

    def _record(self, tool, name, asked, said, report):
        call = self.stream.request(tool, {"file_path": str(self.repository.folder / name), **asked})
        self.stream.result(call, said, **(report if self.reports else {}))


def function(name, lines=6):
    """Code whose lines occur nowhere else, between lines that occur everywhere."""
    body = "".join(f'\t{name}Total{n} := compute("{name}", {n}, basket)\n' for n in range(lines))
    return f"func {name}(basket Basket) error {{\n{body}\tif err != nil {{\n\t\treturn err\n\t}}\n\treturn nil\n}}\n"


def asz_in(machine, folder, *arguments, status=0, **env):
    """Runs a command in a working copy."""
    done = run_asz(list(map(str, arguments)), folder, machine.env | env)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def json_in(machine, folder, *arguments, **options):
    return json.loads(asz_in(machine, folder, *arguments, "--json", **options).stdout)
