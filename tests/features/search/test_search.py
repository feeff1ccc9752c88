import unicodedata
from datetime import timedelta

import pytest

from samples.claude import START, Session

HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"
TITLED = "5eed0000-0000-4000-8000-000000000001"
TEXTS = (
    "Pydantic rejected it",
    "ConnectionRefusedError in getUserById(42) of HTTPServer",
    f"see {HASH}",
    "merged 3a7bd3e today",
    "a redirect loops",
    "we were copying the libraries",
    "rm -rf build OR NOT",
    "Größe des Cafés, ΟΔΟΣ",
    "データベースに接続できません",
    unicodedata.normalize("NFD", "デバッグ 한국어"),
    "สวัสดีภาษาไทยครับ",
    "修复用户登录问题abc",
    "ＦＵＬＬ ﬁle™ हिन्दी",
    "status 4040",
)


def history():
    plain = Session(cwd="/home/dev/plain")
    for text in TEXTS:
        plain.talk(text, "Done.")
    plain.tool("Bash", {"command": "pytest quokka"}, "quokka has 3 failures", error=True)
    plain.tool("Read", {"file_path": "/a.py"}, "     1→first line\n     2→second line")
    plain.reply("Read.")
    titled = Session(TITLED, git_branch="fix").talk(
        "Look at the wombat.", "The wombat sleeps.", model="claude-opus-4-1"
    )
    titled.title("Marsupial census")
    later = Session(start=START + timedelta(days=1)).talk("wombat " + "and much else " * 80, "A wombat or a numbat.")
    dense = Session(start=START - timedelta(days=1)).talk("wombat wombat wombat")
    many = Session(start=START - timedelta(days=2))
    for number in range(25):
        many.tool("Bash", {"command": f"dingo {number}"}, "dingo ran")
        many.wait(seconds=number * 3)
    return plain, titled, later, dense, many


def marked(hit):
    return [hit["snippet"][start:end] for start, end in hit["highlights"]]


@pytest.mark.parametrize(
    ("query", "shown"),
    [
        ("Pydan", ["Pydan"]),
        ("ConnectionRefused", ["ConnectionRefused"]),
        ("REFUSEDERROR", ["RefusedError"]),
        ("UserById", ["UserById"]),
        ("userbyid(42)", ["UserById(42"]),
        ("getuserbyid server", ["getUserById", "Server"]),
        (HASH[:8], [HASH[:8]]),
        ("3a7bd3e2360a3d29eea436fcfb7e44c735d117c4", ["3a7bd3e"]),
        ("redirecting", ["redirect"]),
        ("copied library", ["copying", "libraries"]),
        ("rm -rf OR NOT", ["rm", "rf", "OR", "NOT"]),
        ("GROSSE cafe οδος", ["Größe", "Café", "ΟΔΟΣ"]),
        ("「接続」", ["接続"]),
        ("接続。", ["接続"]),
        (unicodedata.normalize("NFD", "データ"), ["データ"]),
        ("デバッグ 한국", [unicodedata.normalize("NFD", it) for it in ("デバッグ", "한국")]),
        ("ภาษา", ["ภาษา"]),
        ("用户 abc 题", ["用户", "题", "abc"]),
        ('full "file" हिन्दी', ["ＦＵＬＬ", "ﬁle", "हिन्दी"]),
        ("pytest failures", ["pytest"]),
        ('"first line second"', ["first line 2→second"]),
    ],
)
def test_what_was_meant_is_found_and_marked(get, query, shown):
    (hit,) = get("/api/search", q=query, project="plain")["hits"]

    assert marked(hit) == shown


@pytest.mark.parametrize(
    "query", ['"Pydan"', '"UserById"', '"redirecting"', '"quokka quokka"', "404", "dantic", "'; --"]
)
def test_quotes_are_exact_and_nothing_else_is_guessed(get, query):
    assert get("/api/search", q=query)["hits"] == []


def test_a_sessions_id_and_title_are_a_hit_on_its_first_step(get):
    (first, *_) = get(f"/api/sessions/{TITLED}/steps")["steps"]

    for query in ("marsupial", TITLED, TITLED[:8], "census wombat"):
        assert [(it["step"], bool(marked(it))) for it in get("/api/search", q=query)["hits"]] == [(first["id"], True)]


def test_any_and_without_are_options(get):
    def count(**query):
        return len(get("/api/search", **query)["hits"])

    assert (count(q="numbat Pydantic"), count(q="numbat Pydantic", any="true")) == (0, 2)
    assert (count(q="wombat"), count(q="wombat", without="numbat sleeps")) == (5, 3)


def test_every_filter_is_applied(get):
    def found(**query):
        return [(it["session_id"], it["kind"]) for it in get("/api/search", **{"q": "wombat", **query})["hits"]]

    assert found(model="claude-opus-4-1") == found(branch="fix") == [(TITLED, "text"), (TITLED, "input")]
    assert len(found(branch="main")) == 3
    assert len(found(since=f"{START + timedelta(hours=12):%FT%TZ}")) == 2
    assert len(found(until=f"{START:%FT%TZ}")) == 1
    assert found(kind="input", branch="fix") == [(TITLED, "input")]
    assert found(q="line", tool="Read") == found(q="line", tool="Read", sort="relevance") != []
    assert found(tool="Bash") == found(failed="true") == []
    assert [kind for _, kind in found(q="", failed="true")] == ["tool"]


def test_relevance_puts_the_densest_first_and_the_thinnest_last(get):
    hits = get("/api/search", q="wombat", sort="relevance")["hits"]

    assert hits[0]["snippet"] == "wombat wombat wombat"
    assert "much else" in hits[-1]["snippet"]


@pytest.mark.parametrize("sort", ["newest", "relevance"])
def test_paging_repeats_no_hit_and_misses_none(get, sort):
    hits, cursor = [], ""
    while cursor is not None:
        page = get("/api/search", q="dingo", sort=sort, limit=4, cursor=cursor)
        hits, cursor = hits + page["hits"], page["next"]

    assert len(hits) == len({it["step"] for it in hits}) == 25
    assert sort == "relevance" or [it["time"] for it in hits] == sorted((it["time"] for it in hits), reverse=True)


@pytest.mark.parametrize(
    ("query", "suggested"),
    [
        ("pydnatic", ["pydantic"]),
        ("wombt sleeps", ["wombat sleeps"]),
        ("numbat zzzzzz", ["numbat"]),
        ('"sleeps wombat"', ["sleeps wombat"]),
        ("numbat Pydantic", ["Pydantic", "numbat"]),
        ("zzzzzz", []),
    ],
)
def test_with_no_hit_there_are_suggestions(get, query, suggested):
    found = get("/api/search", q=query)

    assert (found["hits"], [it["q"] for it in found["suggestions"]]) == ([], suggested)


def test_suggestions_come_only_from_what_the_search_may_give(get):
    assert get("/api/search", q="pydnatic", session=TITLED)["suggestions"] == []


def test_a_kind_that_is_given_twice_means_either(desk):
    hits = desk.json("search", "wombat", "quokka", "--any", "--kind", "tool", "--kind", "text")["hits"]

    assert {it["kind"] for it in hits} == {"tool", "text"}
    assert "thinking" in desk.asz("search", "wombat", "--kind", "tool", "--kind", "txt", status=2).stderr


def test_the_terminal_takes_dashes_as_text_and_refuses_a_mistyped_option(desk):
    assert "build" in desk.asz("search", "rm", "-rf", "-n", "5").stdout
    assert "--sort" in desk.asz("search", "rm", "--srot", "relevance", status=2).stderr
    assert "asz search pydantic" in desk.asz("search", "pydnatic").stderr
