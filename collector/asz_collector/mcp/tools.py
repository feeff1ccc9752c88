"""Turns a question into an MCP tool: the schema of its arguments, and its answer for a model."""

from collections.abc import Mapping
from typing import Any

import msgspec

from asz_collector import features
from asz_collector.features.sessions.reading import filter_notes
from asz_collector.queries.arguments import Parameter, parameters_of, parse, refuse_unknown
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Question, Tool, call, structs_of
from asz_collector.queries.parameters import Filters
from asz_collector.queries.types import Json
from asz_collector.rendering.model_text import MAX_ITEMS

_JSON_TYPES: dict[type, str] = {
    msgspec.inspect.BoolType: "boolean",
    msgspec.inspect.IntType: "integer",
    msgspec.inspect.FloatType: "number",
}


class QuestionTool:
    def __init__(self, question: Question[Any], declared: Tool) -> None:
        self._question, self._declared = question, declared
        self.name, self.description = declared.name, declared.help or question.description
        of_describe = {
            name: parameter
            for struct in structs_of(declared.describe)
            for name, parameter in parameters_of(struct).items()
        }
        parameters = of_describe | question.parameters
        renamed = {"id": "session", **declared.names}
        # The keys are the tool's argument names. A renamed parameter comes last, so it wins over a filter of that name.
        self.parameters = {
            renamed.get(name, name): parameters[name]
            for name in sorted(parameters, key=lambda name: name in renamed)
            if name not in declared.hidden
        }

    @property
    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": {name: self._schema_of(it) for name, it in self.parameters.items()},
            "required": [name for name, it in self.parameters.items() if it.is_required],
            "additionalProperties": False,
        }

    def answer(self, client: Client, arguments: Mapping[str, Any]) -> Json:
        """Answers a call of the tool. Empty values are left out, to save the model's context."""
        refuse_unknown(arguments, self.parameters)
        given = {**self._declared.defaults}
        given |= {self.parameters[name].name: it for name, it in arguments.items() if it is not None}
        if str(given.get("limit", "")).isdecimal():
            given["limit"] = min(int(given["limit"]), MAX_ITEMS)
        for_question = {name: value for name, value in given.items() if name in self._question.parameters}
        result = client.ask(self._question, **for_question)
        describe = self._declared.describe
        answer = dict(call(describe, result, given, client)) if describe else {"quoted": result}
        if Filters in self._question.structs:
            answer["filters"] = filter_notes(client, parse(Filters, given))
        answer |= {"incomplete": client.incomplete, "answered_by": client.name, "warnings": client.warnings or None}
        return dict(_without_empty(answer))

    def _schema_of(self, parameter: Parameter) -> Json:
        """Returns a simpler schema than msgspec's, since every client puts it into its model's context."""
        schema = _type_schema(parameter.type)
        if parameter.choices:
            schema["enum"] = parameter.choices
        if parameter.is_repeatable:
            schema = {"anyOf": [schema, {"type": "array", "items": schema}]}
        elif parameter.other_types:
            schema = {"anyOf": [schema, *map(_type_schema, parameter.other_types)]}
        default = self._declared.defaults.get(parameter.name, parameter.default)
        return {**schema, "description": parameter.description} | ({"default": default} if default else {})


def all_tools() -> dict[str, QuestionTool]:
    return {it.tool.name: QuestionTool(it, it.tool) for it in features.all_questions() if it.tool}


def _type_schema(described: Any) -> Json:
    return {"type": _JSON_TYPES.get(type(described), "string")}


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _without_empty(it) for name, it in value.items() if it is not None and it is not False and it != {}
        }
    return list(map(_without_empty, value)) if isinstance(value, list | tuple) else value
