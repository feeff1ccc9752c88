"""Turns a question into a command, which asks the local store or a collector."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from asz_collector.cli import common
from asz_collector.cli.options import argument, option
from asz_collector.queries.arguments import parameters_of, parse
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, Question, call, structs_of
from asz_collector.queries.parameters import Filters
from asz_collector.rendering import terminal


class QuestionCommand(click.Command):
    def __init__(self, question: Question[Any], declared: Command) -> None:
        name, text = declared.name.split()[-1], declared.help or question.description
        super().__init__(name, callback=self._run, help=text)
        self._question, self._declared = question, declared
        self._asked = {name: it for name, it in question.parameters.items() if name not in declared.hidden}
        self._printing = {*structs_of(declared.show), *structs_of(declared.exit_code)}
        # The name of the argument that takes all the remaining words, if there is one.
        self._words = next((it.strip("[].") for it in declared.arguments if it.endswith("...")), None)
        self._add_parameters()

    def _add_parameters(self) -> None:
        declared = self._declared
        shown = {name: it for struct in self._printing for name, it in parameters_of(struct).items()}
        # Every command takes --tz, for the times that it prints.
        parameters = self._asked | shown | {"tz": parameters_of(Filters)["tz"]}
        self.params = [argument(it, parameters) for it in declared.arguments]
        positional, defaults = {it.name for it in self.params}, self._defaults({})
        self.params += [
            option(it, declared.flags.get(name), None if name == "tz" else defaults.get(name))
            for name, it in parameters.items()
            if name not in positional
        ]
        for add in (common.as_json, common.url_option, common.settings_options):
            add(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Treats words such as `-rf` as text in a command that takes free text.

        A mistyped --option is still refused.
        """
        if not self._words:
            return super().parse_args(ctx, args)
        known = {name: it for it in self.get_params(ctx) if isinstance(it, click.Option) for name in it.opts}
        marked, is_value = [], False
        for place, word in enumerate(args):
            if word == "--":
                marked += args[place:]
                break
            is_option = word.startswith("--") or word in known or (word[:2] == "-n" and word[2:].isdecimal())
            marked.append(f" {word}" if word.startswith("-") and not is_option and not is_value else word)
            is_value = not is_value and word in known and not known[word].is_flag
        return super().parse_args(ctx, marked)

    def _run(self, as_json: bool, **values: Any) -> None:
        given = {name: it for name, it in values.items() if it not in (None, ())}
        if self._words in given:
            given[self._words] = " ".join(it.strip() for it in given[self._words])
        defaults = self._defaults(given | {"json": as_json})
        arguments = {name: it for name, it in defaults.items() if name in self._question.parameters}
        arguments |= {name: it for name, it in given.items() if name in self._asked}
        given = arguments | given
        for struct in self._printing:
            parse(struct, given)
        terminal.ZONE.set(Filters(tz=given.get("tz")).zone)
        with common.client(reads_only=not self._question.writes) as client:
            if Filters in self._question.structs:
                common.explain_filters(client, parse(Filters, arguments))
            result = client.ask(self._question, **arguments)
            self._print(result, given, client, as_json)
            if self._declared.exit_code and (code := call(self._declared.exit_code, result, given, client)):
                sys.exit(code)

    def _print(self, result: Any, given: Mapping[str, Any], client: Client, as_json: bool) -> None:
        if as_json or self._declared.show is None:
            terminal.print_json({**result, "incomplete": client.incomplete} if client.incomplete else result)
            return
        with terminal.paged():
            call(self._declared.show, result, given, client)

    def _defaults(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        defaults = self._declared.defaults
        return defaults(given) if callable(defaults) else defaults
