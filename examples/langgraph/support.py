"""A support bot in two releases, to try monitoring with. It needs no API key, and README.md has the steps.

Release 1.0 is slow in `retrieve`, and crashes in `grade` on a question that no article answers. 1.1 fixes both.
"""

import argparse
import json
import os
import time
import uuid
from pathlib import Path
from typing import Any, TypedDict

from app import ScriptedModel
from langgraph.graph import START, StateGraph
from tracing import INSTRUMENTATIONS, traced

ARTICLES = {"refund": "Refunds take five days.", "password": "Reset it on the sign-in page."}
TOPICS = ("refund", "password", "invoice")


class State(TypedDict, total=False):
    question: str
    language: str
    articles: list[str]
    answer: str
    grounded: bool


def support_bot(is_fixed: bool) -> Any:
    def retrieve(state: State) -> State:
        time.sleep(0 if is_fixed else 0.3)
        return {"articles": [text for topic, text in ARTICLES.items() if topic in state["question"]]}

    def generate(state: State) -> State:
        ScriptedModel().invoke(state["question"])
        return {"answer": " ".join(state["articles"]) or "I will ask a colleague."}

    def grade(state: State) -> State:
        if is_fixed and not state["articles"]:
            return {"grounded": False}
        return {"grounded": state["articles"][0] in state["answer"]}

    graph = StateGraph(State).add_sequence([retrieve, generate, grade])
    return graph.add_edge(START, "retrieve").compile(name="support")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", choices=("1.0", "1.1"))
    parser.add_argument("--instrumentation", choices=INSTRUMENTATIONS, default="openinference")
    parser.add_argument("--replay", type=Path, help="run the Talks that `asz export --rows talks` wrote to this file")
    options = parser.parse_args()
    if options.replay:
        inputs = [json.loads(json.loads(line)["graph_input"]) for line in options.replay.read_bytes().splitlines()]
    else:
        inputs = [{"question": f"Where is my {topic}?", "language": "en"} for topic in TOPICS * 6]
    os.environ["OTEL_SERVICE_NAME"] = "support"
    given = os.getenv("OTEL_RESOURCE_ATTRIBUTES")
    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = ",".join(filter(None, (given, f"service.version={options.version}")))
    crashes = 0
    with traced(options.instrumentation):
        bot = support_bot(is_fixed=options.version != "1.0")
        for state in inputs:
            try:
                bot.invoke(state, {"configurable": {"thread_id": f"ticket-{uuid.uuid4().hex[:8]}"}})
            except IndexError:
                crashes += 1
    print(f"{len(inputs)} runs, of which {crashes} crashed")


if __name__ == "__main__":
    main()
