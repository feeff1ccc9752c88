from samples import demo


def test_the_demo_shows_what_it_promises(laptop):
    server = demo.start(laptop)

    runtimes = {it["key"] for it in server.get("/api/stats", by="runtime", since="2d")["groups"]}
    assert runtimes == {"claude-code", "codex", "gemini", "opencode", "copilot", "hermes", "langgraph"}
    shown = ["solved: 1", "Failing tools", "ConnectionRefusedError", "a cent off", "tax once", "parallel"]
    for path, words in zip(demo.TOUR.values(), [*shown, ">lower<"], strict=True):
        assert words in server.request(path).body.decode(), path
