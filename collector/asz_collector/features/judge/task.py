"""A collector judges a sample of the sessions that have gone idle, within a daily budget. No round waits for it."""

import threading
from collections.abc import Iterator

from sqlalchemy import exists

from asz_agent.logs import log
from asz_collector.core.clock import now_ms
from asz_collector.core.counters import NANO
from asz_collector.core.errors import NotFound
from asz_collector.core.settings import Settings
from asz_collector.core.supervisor import Task
from asz_collector.features.judge import ledger, prompting
from asz_collector.features.judge.models import NoVerdict, Unusable
from asz_collector.features.judge.runner import AlreadyClaimed, Case, Judge, open_model
from asz_collector.queries.view import viewing
from asz_collector.store.base import Store
from asz_collector.store.schema.annotations import judge_tries
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions

TURN_SECONDS = 60
# Older history is judged only on request.
LOOK_BACK_MS = 2 * 86_400_000
_SAMPLE_PARTS = 1_000_000


def tasks(store: Store, settings: Settings) -> Iterator[Task]:
    if settings.judge.sample_rate:
        judge, pause = IdleJudge(store, settings), min(TURN_SECONDS, settings.judge.idle_after)
        log.info("idle sessions are sent to a judge", model=judge.model.name, at=judge.model.address)

        def turn(stopping: threading.Event) -> float:
            judge.turn(stopping)
            return pause

        yield Task("the judge", turn, retry_seconds=pause, waits_at_shutdown=False)


class IdleJudge:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._judge, self.model = Judge(store, settings), open_model(settings.judge)
        if self._judge.cost(1) is None:
            log.warning("the judge's model has no price, so only daily_verdicts bounds it; `prices` can give it one")

    def turn(self, stop: threading.Event) -> None:
        own = self._settings.judge
        idle_since = now_ms() - round(own.idle_after * 1000)
        is_idle = sessions.c.last_activity.between(idle_since - LOOK_BACK_MS, idle_since)
        # A session's number is a digest, so every collector draws the same sample.
        is_drawn = sessions.c.session % _SAMPLE_PARTS < round(own.sample_rate * _SAMPLE_PARTS)
        is_held = exists().where(
            same_session(judge_tries, sessions), judge_tries.c.model == own.name, judge_tries.c.held_until > now_ms()
        )
        with viewing(self._store, self._settings) as view:
            due = self._judge.due(view, sessions.c.listed, is_idle, is_drawn, ~is_held)
        for case in self._judge.cases(due):
            if stop.is_set() or not self._decide(case):
                return

    def _decide(self, case: Case) -> bool:
        """Judges a case, and returns whether to go on.

        It first reserves the highest possible cost, so collectors can share a budget.
        """
        own, store, model = self._settings.judge, self._store, self.model
        most = prompting.ANSWERS * (self._judge.cost(case.input_tokens, model.output_limit) or 0)
        if most > own.daily_budget_usd * NANO:
            self._judge.put_off(case, "it could cost more than all of daily_budget_usd")
            return True
        with store.write([ledger.BUDGET_LOCK]) as connection:
            spent = ledger.spent(connection)
            if spent.verdicts >= own.daily_verdicts or spent.nano_usd + most > own.daily_budget_usd * NANO:
                return False
            ledger.spend(store, connection, 1, most)
        model.input_tokens = model.output_tokens = 0
        was_read = True
        try:
            was_read = self._judge.decide(model, case, is_asked=False) is not None
        except (AlreadyClaimed, NotFound):
            was_read = bool(model.input_tokens)
        except Unusable:
            was_read = bool(model.input_tokens)
            raise
        except NoVerdict as error:
            rubric = case.question.rubric.name
            log.warning("no verdict", session=case.session.native_id, rubric=rubric, reason=str(error))
        finally:
            # A server that reports no usage is taken to have read the question once.
            used = self._judge.cost(model.input_tokens or case.input_tokens, model.output_tokens) or 0
            with store.write([ledger.BUDGET_LOCK]) as connection:
                if was_read:  # The actual cost replaces the reservation.
                    ledger.spend(store, connection, 0, used - most)
                else:
                    ledger.spend(store, connection, -1, -most)
        return True
