"""Real LangGraph graphs of many shapes. As a program, it runs them under each instrumentation and saves their spans.

python -m samples.graphs FOLDER
"""

import contextlib
import multiprocessing
import operator
import sys
import threading
from pathlib import Path
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, Send, interrupt
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

from examples.langgraph.tracing import INSTRUMENTATIONS

SCENARIOS = {}


def scenario(function):
    """It is given the configuration of a thread that has its name."""
    SCENARIOS[function.__name__] = function
    return function


class Model(GenericFakeChatModel):
    @property
    def _identifying_params(self):
        return {"model": "gpt-4o-mini"}

    def bind_tools(self, tools, **_):
        return self


def model(*replies):
    """Each reply is a text, or a tool's name and arguments."""
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    messages = [
        AIMessage(it, usage_metadata=usage)
        if isinstance(it, str)
        else AIMessage("", tool_calls=[{"name": it[0], "args": it[1], "id": f"call_{number}"}], usage_metadata=usage)
        for number, it in enumerate(replies)
    ]
    return Model(messages=iter(messages))


class State(TypedDict, total=False):
    question: str
    documents: list[str]
    answer: str
    grade: str
    notes: Annotated[list[str], operator.add]


def line(state=State, **nodes):
    """A graph whose nodes follow each other."""
    graph = StateGraph(state).add_sequence(list(nodes.items()))
    return graph.add_edge(START, next(iter(nodes)))


def retrieve(state):
    return {"documents": ["Quokkas live on Rottnest."]}


def generate(state):
    return {"answer": model("On Rottnest.").invoke(f"Answer {state['question']}").text}


def explode(state):
    raise ValueError("the index is gone")


@tool
def wipe(db: str) -> str:
    """Empties a database."""
    if db == "locked":
        raise PermissionError("it is locked")
    return f"wiped {db}"


QUESTION = {"question": "Where do quokkas live?"}


@scenario
def rag(config):
    def grade(state):
        return {"grade": model("yes").invoke(f"Is this right? {state['answer']}").text}

    graph = line(retrieve=retrieve, generate=generate, grade=grade)
    graph.add_conditional_edges("grade", lambda state: END if state["grade"] == "yes" else "generate")
    graph.compile().invoke(QUESTION, config | {"tags": ["nightly"], "metadata": {"prompt_version": "v2"}})


@scenario
def beside_messages(config):
    class Ticket(MessagesState):
        customer: str
        priority: str

    nodes = {
        "triage": lambda state: {"priority": "urgent"},
        "respond": lambda state: {"messages": [model("We are on it.").invoke(state["messages"])]},
    }
    line(Ticket, **nodes).compile().invoke({"messages": [("user", "It is down.")], "customer": "numbat"}, config)


@scenario
def raises(config):
    line(retrieve=retrieve, generate=generate, check=explode).compile().invoke(QUESTION, config)


@scenario
def subgraph_raises(config):
    line(retrieve=retrieve, research=line(look=explode).compile()).compile().invoke(QUESTION, config)


@scenario
def endless(config):
    line(again=retrieve).add_edge("again", "again").compile().invoke(QUESTION, config | {"recursion_limit": 3})


@scenario
def retries(config):
    failures = [ConnectionError("no route"), ConnectionError("no route")]

    def fetch(state):
        if failures:
            raise failures.pop()
        return {"answer": "Fetched."}

    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    graph = StateGraph(State).add_node("fetch", fetch, retry_policy=policy).add_edge(START, "fetch")
    graph.compile().invoke(QUESTION, config)


@scenario
def fan_out(config):
    together = threading.Barrier(2)

    def read(state):
        together.wait(10)
        return {"notes": [model(f"Read {state['question']}.").invoke(state["question"]).text]}

    graph = line(plan=retrieve).add_node("read", read).add_node("merge", lambda state: {"answer": "Both read."})
    graph.add_conditional_edges("plan", lambda state: [Send("read", {"question": it}) for it in "AB"])
    graph.add_edge("read", "merge").compile().invoke(QUESTION, config)


def _approval(config, *commands):
    def approve(state):
        return {"grade": interrupt({"ask": "Send this?", "draft": state["answer"]})}

    graph = line(generate=generate, approve=approve).compile(checkpointer=InMemorySaver())
    for given in (QUESTION, *commands):
        graph.invoke(given, config)


@scenario
def asks(config):
    _approval(config)


@scenario
def answered(config):
    _approval(config, Command(resume="ship it"))


def _breakpoint(config, *commands):
    graph = line(generate=generate, send=lambda state: {"grade": "sent"})
    graph = graph.compile(checkpointer=InMemorySaver(), interrupt_before=["send"])
    for given in (QUESTION, *commands):
        graph.invoke(given, config)


@scenario
def stops_before(config):
    _breakpoint(config)


@scenario
def goes_on(config):
    _breakpoint(config, None)


@scenario
def stops_before_tools(config):
    chat = model(("wipe", {"db": "prod"}))
    agent = create_agent(chat, [wipe], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    agent.invoke({"messages": [("user", "Wipe it.")]}, config)


@scenario
def edited_in_the_state(config):
    chat = model(("wipe", {"db": "prod"}), "Done.")
    agent = create_agent(chat, [wipe], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    request = agent.invoke({"messages": [("user", "Wipe it.")]}, config)["messages"][-1].model_copy(deep=True)
    request.tool_calls[0]["args"] = {"db": "staging"}
    agent.update_state(config, {"messages": [request]})
    agent.invoke(None, config)


def _review(config, decision):
    chat, review = model(("wipe", {"db": "prod"}), "Done."), HumanInTheLoopMiddleware({"wipe": True})
    agent = create_agent(chat, [wipe], middleware=[review], checkpointer=InMemorySaver())
    agent.invoke({"messages": [("user", "Wipe it.")]}, config)
    agent.invoke(Command(resume={"decisions": [decision]}), config)


@scenario
def edited(config):
    _review(config, {"type": "edit", "edited_action": {"name": "wipe", "args": {"db": "staging"}}})


@scenario
def rejected(config):
    _review(config, {"type": "reject", "message": "Never on a Friday."})


@scenario
def left_unread(config):
    stream = line(retrieve=retrieve, generate=generate).compile().stream(QUESTION, config)
    next(stream)
    stream.close()


@scenario
def hiring(config):
    class Application(TypedDict):
        resume: str
        references: list[Document]
        verdict: str

    references = [Document("Reliable.", metadata={"by": "zoo"})]
    graph = line(Application, screen=lambda state: {"references": references, "verdict": "hire"})
    graph.compile().invoke({"resume": "Ten years with quokkas."}, config)


@scenario
def moderation(config):
    class Post(TypedDict):
        role: str
        content: str
        forum: str
        verdict: str

    graph = line(Post, screen=lambda state: {**state, "verdict": "spam"})
    graph.compile().invoke({"role": "user", "content": "Buy quokkas!", "forum": "pets"}, config)


@scenario
def crash_after_tool_error(config):
    chat = model(("wipe", {"db": "locked"}))
    graph = line(
        MessagesState,
        agent=lambda state: {"messages": [chat.invoke(state["messages"])]},
        tools=ToolNode([wipe], handle_tool_errors=True),
        report=explode,
    )
    graph.compile().invoke({"messages": [("user", "Wipe it.")]}, config)


@scenario
def hand_built_agent(config):
    chat = model(("wipe", {"db": "test"}), "Done.")
    graph = line(MessagesState, agent=lambda state: {"messages": [chat.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([wipe])).add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    graph.compile().invoke({"messages": [("user", "Wipe it.")]}, config)


class Habitat(BaseModel):
    """Where an animal lives."""

    island: str


@scenario
def structured_agent(config):
    agent = create_agent(model(("Habitat", {"island": "Rottnest"})), [], response_format=ToolStrategy(Habitat))
    agent.invoke({"messages": [("user", "Where do quokkas live?")]}, config)


@scenario
def structured_node(config):
    chat = model(("Habitat", {"island": "Rottnest"})).with_structured_output(Habitat)
    line(extract=lambda state: {"answer": chat.invoke(state["question"]).island}).compile().invoke(QUESTION, config)


@scenario
def functional(config):
    @task
    def look_up(animal):
        return f"{animal}: Rottnest"

    @entrypoint()
    def habitat(animal):
        return f"{look_up(animal).result()}; {look_up('wombat').result()}"

    habitat.invoke("quokka", config)


@scenario
def stops_before_send(config):
    graph = line(plan=retrieve).add_node("read", retrieve)
    graph.add_conditional_edges("plan", lambda state: [Send("read", {"question": "A"})])
    graph.compile(checkpointer=InMemorySaver(), interrupt_before=["read"]).invoke(QUESTION, config)


@scenario
def moves_on(config):
    _approval(config, {"question": "And wombats?"})


def record(instrumentation, folder):
    exporter, provider = InMemorySpanExporter(), TracerProvider(resource=Resource.create({"service.name": "graphs"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    INSTRUMENTATIONS[instrumentation](provider)
    for name, run in SCENARIOS.items():
        with contextlib.suppress(ValueError, RecursionError):
            run({"configurable": {"thread_id": name}})
        wait_for_all_tracers()
        (folder / name).mkdir(parents=True)
        (folder / name / "spans.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())
        exporter.clear()


def main(folder):
    for name in INSTRUMENTATIONS:
        # An instrumentation cannot be taken off again, and a fork spares the imports.
        child = multiprocessing.get_context("fork").Process(target=record, args=(name, Path(folder) / name))
        child.start()
        child.join()
        if child.exitcode:
            sys.exit(child.exitcode)


if __name__ == "__main__":
    main(*sys.argv[1:])
