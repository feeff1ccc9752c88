"""Two releases of the travel agent answer the same questions. The second is worse on purpose: it often garbles a city.

python examples/langgraph/versions.py 1.0
python examples/langgraph/versions.py 2.0
asz stats --by attr:service.version
"""

import argparse
import os
import random
import uuid
from typing import Any

from app import ScriptedModel, search_hotels
from langchain.agents import create_agent
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_core.tools import ToolException, tool
from opentelemetry import trace
from tracing import traced

CITIES = ("Lisbon", "Porto", "Ghent", "Turin", "Krakow")
SLIPS = {"1.0": 0.05, "2.0": 0.6}  # How often each release garbles a city.

# Its own generator: OpenTelemetry takes trace ids from the shared one, and two runs with one seed would repeat them.
chance = random.Random()


@tool
def weather(city: str) -> str:
    """Today's weather in a city."""
    if city not in CITIES:
        raise ToolException(f"There is no city called {city}.")
    return f"It is sunny in {city}."


weather.handle_tool_error = True


class CarelessModel(ScriptedModel):
    slips: float = 0

    def _generate(self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **_: Any) -> ChatResult:
        result = super()._generate(messages)
        for call in getattr(result.generations[0].message, "tool_calls", []):
            if call["name"] == "weather" and chance.random() < self.slips:
                call["args"]["city"] = call["args"]["city"][::-1].lower()
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version", choices=SLIPS)
    parser.add_argument("--sessions", type=int, default=30)
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    chance.seed(options.seed)
    given = os.getenv("OTEL_RESOURCE_ATTRIBUTES")
    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = ",".join(filter(None, (given, f"service.version={options.version}")))
    with traced("openinference") as provider:
        agent = create_agent(CarelessModel(slips=SLIPS[options.version]), [weather, search_hotels], name="travel")
        for _ in range(options.sessions):
            ask(agent, provider.get_tracer("travel"), chance.choice(CITIES))


def ask(agent: Any, tracer: trace.Tracer, city: str) -> None:
    """The app checks the answer itself, and asz shows its verdict as a score."""
    thread = {"configurable": {"thread_id": f"trip-{uuid.uuid4().hex[:8]}"}}
    with tracer.start_as_current_span("request") as span:
        answer = agent.invoke({"messages": [("user", f"Plan a day in {city}.")]}, thread)["messages"][-1].text
        score = float(f"sunny in {city}" in answer)
        verdict = {"gen_ai.evaluation.name": "has_weather", "gen_ai.evaluation.score.value": score}
        span.add_event("gen_ai.evaluation.result", verdict)


if __name__ == "__main__":
    main()
