"""A question that is declared in one module appears on every surface."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from samples.claude import Session
from samples.processes import BIN


def test_a_new_question_gets_its_route_schema_command_and_tool(laptop, tmp_path):
    # Every process that the test starts finds the folder `toy` among the features.
    hook = f"import asz_collector.features as it; it.__path__.append({str(Path(__file__).parent)!r})"
    (tmp_path / "sitecustomize.py").write_text(hook)
    laptop.collect(Session().talk("One.").talk("Two."))
    laptop.env["PYTHONPATH"] = str(tmp_path)
    server = laptop.serve()

    async def call_tool():
        command = StdioServerParameters(command=str(BIN / "asz"), args=["mcp", "--url", server.url], env=laptop.env)
        async with Client(command) as client:
            return json.loads((await client.call_tool("reading_time", {"minutes": 5})).content[0].text)

    assert server.get("/api/reading-time", minutes=3, runtime="claude-code") == {"minutes": 6}
    document = server.get("/api/openapi.json")
    (pace, *filters) = document["paths"]["/api/reading-time"]["get"]["parameters"]
    assert (pace["description"], pace["schema"]["default"]) == ("How long it takes to read one Talk.", 2)
    assert "branch" in [it["name"] for it in filters]
    assert document["components"]["schemas"]["ReadingTime"]["required"] == ["minutes"]
    assert laptop.run("asz", "reading-time", "--minutes", 10).stdout == "About 20 minutes.\n"
    assert asyncio.run(call_tool())["quoted"] == {"minutes": 10}


def test_the_declarations_and_the_remote_client_load_without_the_store():
    program = (
        "import sys, asz_collector.cli.questions, asz_collector.queries.remote, asz_collector.features as it;"
        "it.all_questions(); print(*{'sqlalchemy', 'aiohttp', 'jinja2', 'grpc'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
