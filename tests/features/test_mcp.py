"""`asz mcp`, driven by the SDK's own client."""

import asyncio
import json
import subprocess

from mcp import Client, StdioServerParameters

from asz_collector.core.settings import Settings
from asz_collector.mcp.freshness import Freshness
from asz_collector.pipeline import last_collect
from asz_collector.store import open_store
from samples.claude import Session
from samples.processes import BIN

SECRET = "hunter-4711"


def connected(machine, folder, *arguments, **env):
    command = StdioServerParameters(
        command=str(BIN / "asz"), args=["mcp", *arguments], env=machine.env | env, cwd=folder
    )
    return Client(command)


async def ask(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)


def failing(prompt, **options):
    session = Session(**options)
    session.prompt(prompt)
    session.tool("Bash", {"command": "make"}, "make: cc: command not found\n" + "x " * 6000 + "the end", error=True)
    session.reply("Install a compiler.")
    return session


def test_an_agent_follows_a_clue_and_a_repository_cannot_redirect_it(laptop, tmp_path):
    laptop.configure(exclude=["/home/dev/private"], mask_patterns=[r"hunter-\d+"])
    laptop.collect(first := failing("Build the wombat."))
    Session().talk(f"A numbat knows {SECRET}.").write(laptop.projects)
    Session(cwd="/home/dev/private").talk("A private numbat.").write(laptop.projects)
    Session().talk("A planted numbat.").write(tmp_path / "cloned" / "projects")
    (tmp_path / "cloned" / "asz.yaml").write_text("http: evil.example:1\nexclude: []\nno_such_key: 1")

    async def session():
        async with connected(laptop, tmp_path / "cloned", CLAUDE_CONFIG_DIR=str(tmp_path / "cloned")) as client:
            tools = (await client.list_tools()).tools
            assert {"search", "list_sessions", "outline", "read_talk", "read_step", "errors", "stats"} <= {
                it.name for it in tools
            }
            assert all(it.annotations.read_only_hint for it in tools)

            (caught_up,) = (await ask(client, "search", query="numbat"))["hits"]
            assert "knows" in caught_up["quoted"]["snippet"]
            assert SECRET not in json.dumps(caught_up)

            found_in = await ask(client, "read_talk", session=caught_up["session"], talk=caught_up["talk"])
            assert found_in["step"] == caught_up["step"]

            (group,) = (await ask(client, "errors"))["groups"]
            (cited,) = group["steps"]
            assert cited["link"] == f"http://127.0.0.1:8787/sessions/{first.id}/steps/{cited['step']}"
            step = await ask(client, "read_step", session=first.id, step=cited["step"][:6])
            rest = await ask(client, "read_step", session=first.id, step=cited["step"], start=step["next_start"])
            assert rest["quoted"]["result"].endswith("the end")
            (line,) = (await ask(client, "outline", session=first.id))["talks"]
            talk = await ask(client, "read_talk", session=first.id, talk=line["talk"])
            assert [it["is"] for it in talk["steps"]] == ["input", "tool Bash (failed)", "text"]
            assert len(json.dumps(talk)) < 4000

            page = await ask(client, "list_sessions", limit=1)
            assert "next" not in await ask(client, "list_sessions", cursor=page["next"])
            assert len((await ask(client, "stats", by="talk"))["groups"]) == 2
            assert "shop" in (await ask(client, "stats", project="shopp"))["filters"]["project"]
            assert (await ask(client, "search", query="wombt"))["suggestions"] == ["wombat"]
            assert "session not found" in await ask(client, "outline", session="../status")

    asyncio.run(session())


def test_on_a_collector_it_has_the_rights_of_its_token(central, laptop, new_machine):
    server, other = central.serve(token=central.token("lead", "read")), new_machine("other")
    for machine, owner, word in ((laptop, "ada", "wombat"), (other, "bob", "numbat")):
        failing(f"Build the {word}.").write(machine.projects)
        machine.ship(server, ASZ_TOKEN=central.token(owner, "ingest"))
    server.settle()
    token = central.token("ada-reads", "read", "--owner", "ada")

    async def session():
        async with connected(laptop, laptop.home, "--url", server.url, ASZ_TOKEN=token) as client:
            (hit,) = (await ask(client, "search", query="build"))["hits"]
            assert hit["link"].startswith(server.url)
            assert "suggestions" not in await ask(client, "search", query="numbt")
            assert [it["count"] for it in (await ask(client, "errors"))["groups"]] == [1]
            central.asz("token", "revoke", "ada-reads")
            while not isinstance(refusal := await ask(client, "stats"), str):
                pass
            assert "token" in refusal

    asyncio.run(session())


def test_with_no_collect_recorded_it_reads_no_files_and_says_how_old_the_store_is(laptop, central, tmp_path):
    laptop.collect(Session().talk("Hello."))
    laptop.asz("export", "--all", "-o", tmp_path / "all.asz")
    central.asz("import", tmp_path / "all.asz")
    Session().talk("Unread.").write(central.projects)

    told = Freshness(Settings(store=central.store, roots={"claude-code": (central.projects.parent,)}))()

    assert "days old" in told
    assert central.json("stats")["sessions"] == 1


def test_it_leaves_the_files_to_a_collector_that_follows_them(laptop):
    laptop.collect(Session().talk("Hello."))
    Session().talk("Later.").write(laptop.projects)
    with (
        open_store(laptop.store) as store,
        last_collect.recording(store, last_collect.settings_of(store, Settings()), True),
    ):
        assert Freshness(Settings(store=laptop.store))() is None
        assert laptop.json("stats")["sessions"] == 1

    Freshness(Settings(store=laptop.store))()
    assert laptop.json("stats")["sessions"] == 2


def test_a_bad_message_gets_an_error_and_blocks_no_other(laptop):
    requests = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05"}},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "resources/list"},
        {"id": 3, "method": "tools/call", "params": {"name": "stats", "arguments": {"brnach": "main"}}},
        {"id": "last", "method": "ping"},
    ]
    sent = "{not json\r\n\n" + "".join(json.dumps({"jsonrpc": "2.0", **it}) + "\r\n" for it in requests)
    done = subprocess.run(
        [BIN / "asz", "mcp"], input=sent, env=laptop.env, cwd=laptop.home, capture_output=True, text=True
    )

    replies = {it["id"]: it.get("result") or it.get("error") for it in map(json.loads, done.stdout.splitlines())}
    assert replies.keys() == {None, 1, 2, 3, "last"}
    assert (replies[None]["code"], replies[1]["protocolVersion"], replies[2]["code"]) == (-32700, "2024-11-05", -32601)
    assert replies[3]["isError"]
    assert "did you mean branch" in replies[3]["content"][0]["text"]
