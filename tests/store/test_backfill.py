"""A large first collection is shared with a second process."""

import contextlib
import os

import pytest

from asz_collector.upkeep.verifying import verify
from samples.claude import Session
from samples.processes import eventually
from tests.support.inprocess import Desk

SESSIONS = 600

pytestmark = pytest.mark.skipif(os.cpu_count() < 2, reason="one core gets no second process")


@pytest.fixture
def desk(tmp_path):
    """Every session has landed and none is assembled. The second process has started."""
    with contextlib.closing(Desk(tmp_path)) as desk:
        for number in range(SESSIONS):
            Session().talk(f"Question {number}.").write(desk.projects)
        desk.land()
        desk.pipeline.use_second_core()
        yield desk
        desk.pipeline.pool.join(at_once=True)


def assert_whole(desk):
    verdict = verify(desk.store, desk.pipeline.rules)
    assert (verdict.sessions, verdict.pending, verdict.problems) == (SESSIONS, 0, [])
    assert desk.stats()["talks"] == SESSIONS


def test_the_second_process_assembles_what_the_first_leaves(desk):
    desk.pipeline.partner.dismiss()
    desk.pipeline.partner.join()
    assert_whole(desk)


def test_two_processes_at_once_give_what_one_gives(desk):
    eventually(lambda: desk.stats()["sessions"])
    desk.pipeline.finish()
    assert_whole(desk)


def test_nothing_is_lost_when_the_second_process_is_killed(desk):
    eventually(lambda: desk.stats()["sessions"])
    desk.pipeline.partner.join(at_once=True)
    desk.pipeline.finish()
    assert_whole(desk)
