"""A real git repository, and a session that records what is really done to it."""

import subprocess

from samples.claude import Session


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
