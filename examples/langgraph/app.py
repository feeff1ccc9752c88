"""A travel agent that looks up the weather and asks a sub-agent for a hotel. It needs no API key.

asz view --otlp
python examples/langgraph/app.py
"""

import argparse
import uuid
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from tracing import INSTRUMENTATIONS, traced


class ScriptedModel(BaseChatModel):
    """Stands in for a real model: calls each of its tools on the last word of the question, then sums up."""

    model: str = "gpt-4o-mini"
    tool_names: list[str] = []  # noqa: RUF012 - pydantic copies it.

    @property
    def _llm_type(self) -> str:
        return "scripted"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model}

    def bind_tools(self, tools: Any, **_: Any) -> Self:
        return self.model_copy(update={"tool_names": [each.name for each in tools]})

    def _generate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **_: Any) -> ChatResult:
        asked = max(index for index, message in enumerate(messages) if isinstance(message, HumanMessage))
        results = [message.text for message in messages[asked:] if message.type == "tool"]
        if len(results) < len(self.tool_names):
            city = messages[asked].text.split()[-1].strip("?.")
            call = {"name": self.tool_names[len(results)], "args": {"city": city}, "id": f"call_{uuid.uuid4().hex}"}
            reply = AIMessage("", tool_calls=[call])
        else:
            reply = AIMessage(" ".join(results))
        reply.usage_metadata = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        reply.response_metadata = {"model_name": self.model}
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"It is sunny in {city}."


@tool
def search_hotels(city: str) -> str:
    """A hotel that has a room."""
    return f"Hotel {city} has a room."


def travel_agent() -> Any:
    concierge = create_agent(ScriptedModel(), [search_hotels], name="concierge")

    @tool
    def ask_concierge(city: str) -> str:
        """Has the concierge find a place to stay."""
        return str(concierge.invoke({"messages": [("user", f"Find a hotel in {city}")]})["messages"][-1].text)

    return create_agent(ScriptedModel(), [weather, ask_concierge], name="travel", checkpointer=InMemorySaver())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--instrumentation", choices=INSTRUMENTATIONS, default="openinference")
    parser.add_argument("--protocol", choices=["grpc", "http"], help="in place of OTEL_EXPORTER_OTLP_PROTOCOL")
    parser.add_argument("--thread", default=f"trip-{uuid.uuid4().hex[:8]}")
    options = parser.parse_args()
    with traced(options.instrumentation, options.protocol):
        agent = travel_agent()
        for question in ("Plan a day in Lisbon.", "And one in Porto?"):
            state = agent.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": options.thread}})
            print(f"> {question}\n{state['messages'][-1].text}")


if __name__ == "__main__":
    main()
