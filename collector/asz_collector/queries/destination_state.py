"""Describes the state of forwarding to a destination. Commands import this module without loading the store."""

from typing import TypedDict

from asz_collector.core.figures import counted, duration

BEHIND_SECONDS = 1800


class DestinationState(TypedDict):
    destination: str
    waiting_sessions: int
    lag_seconds: int  # For how long something has been waiting to be sent.
    paused: bool
    spans_sent: int
    spans_refused: int
    last_sent_at: str | None
    last_error: str | None
    last_error_at: str | None


def is_failing(state: DestinationState) -> bool:
    return state["paused"] or state["lag_seconds"] > BEHIND_SECONDS


def describe_destination(state: DestinationState) -> str:
    name, sent = state["destination"], counted(state["spans_sent"], "span")
    waiting = f"{counted(state['waiting_sessions'], 'session')} waiting for {duration(1000 * state['lag_seconds'])}"
    if state["paused"]:
        return f"Forwarding to {name} is paused, with {waiting}: {state['last_error']}."
    text = f"Forwarding to {name} has sent {sent}, with {waiting if state['waiting_sessions'] else 'nothing waiting'}."
    if state["spans_refused"]:
        text += f" It refused {state['spans_refused']:,}. Last error ({state['last_error_at']}): {state['last_error']}."
    return text
