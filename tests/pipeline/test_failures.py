"""A failed round and an implausible time are both plain to see, and decide nothing."""

from datetime import UTC, datetime

from asz_collector.projections.sums import Totals
from samples.claude import Session


def test_a_failed_round_is_told_everywhere_and_tried_again(any_store, monkeypatch):
    good, bad, project = Session().talk("Fine."), Session().talk("Secret words."), Totals.project

    def failing(self, change):
        return project(self, change) if self.subject.name.id == good.id else int("Secret words.")

    good.write(any_store.projects)
    bad.write(any_store.projects)
    with monkeypatch.context() as patched:
        patched.setattr(Totals, "project", failing)
        said = any_store.asz("collect", "--once", status=1).stderr
        any_store.asz("collect", "--once", status=1)

    assert "1 session could not be assembled" in said
    assert "Secret" not in said
    status = any_store.json("status")
    assert (status["failed"], [it["id"] for it in status["failures"]]) == (1, [bad.id])
    assert {it["id"] for it in any_store.json("list")["sessions"] if it["error"]} == {bad.id}

    any_store.collect()
    assert (any_store.json("status")["failed"], any_store.json("stats")["talks"]) == (0, 2)
    any_store.asz("verify")


def test_an_implausible_time_is_kept_and_dates_no_session(any_store):
    future, later = Session().talk("From the future."), Session()
    future.lines[-1]["timestamp"] = "2099-01-01T00:00:00.000Z"
    later.wait(days=1)
    reset_clock = Session(start=datetime(1970, 1, 2, tzinfo=UTC)).talk("From 1970.")
    any_store.collect(future, later.talk("A day later."), reset_clock)

    listed = any_store.json("list")["sessions"]
    assert [it["id"] for it in listed] == [reset_clock.id, later.id, future.id]
    assert (listed[2]["updated_at"][:10], listed[2]["running"], listed[0]["started_at"]) == ("2026-03-02", False, None)
    assert "2099-01-01" in {it["key"] for it in any_store.json("stats", "--by", "day", "--tz", "UTC")["groups"]}
    any_store.asz("verify")
