"""A generated Claude Code history. Its prose and code are Python's own modules, which compress as real work does."""

import random
import sysconfig
from datetime import timedelta
from pathlib import Path

from samples.claude import START, Session


def write_history(projects, megabytes):
    chance, written = random.Random(1), 0
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [text for path in modules if len(text := path.read_text(encoding="utf-8")) > 20_000]

    def passage(length):
        text = chance.choice(texts)
        start = chance.randrange(len(text) - length)
        return text[start : start + length]

    while written < megabytes * 10**6:
        start = START - timedelta(hours=chance.uniform(0, 24 * 180))
        session = Session(cwd=f"/home/dev/project-{chance.randrange(12)}", start=start)
        for _ in range(chance.randint(1, 8)):
            session.prompt(passage(200))
            for _ in range(chance.randint(1, 14)):
                path, failed = chance.choice(modules).name, chance.random() < 0.05
                session.tool("Read", {"file_path": path}, passage(chance.choice((300, 2000, 16_000))), error=failed)
            session.reply(passage(700), thinking=passage(400))
        session.write(projects)
        written += sum(len(file.data) for file in session.files())


def long_session(records):
    session = Session()
    while len(session.lines) < records:
        session.prompt(f"Task {len(session.lines)}")
        for number in range(4):
            session.tool("Bash", {"command": f"pytest tests/test_{number}.py"}, "41 passed in 0.82s\n" * 20)
        session.reply("All of them pass.")
    return session
