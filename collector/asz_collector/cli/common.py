"""What the commands share: settings, filters, the store, and the reporting of errors."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from asz_agent.terminal import escape_what_cannot_be_encoded, printable
from asz_collector.cli.options import option
from asz_collector.core.errors import AszError, BadRequest
from asz_collector.queries.arguments import parameters_of, parse
from asz_collector.queries.parameters import Filters
from asz_collector.rendering import terminal

if TYPE_CHECKING:
    from asz_collector.core.settings import Settings
    from asz_collector.queries.client import Client
    from asz_collector.queries.view import View
    from asz_collector.store.base import Store

F = TypeVar("F", bound=Callable[..., Any])


class CommandLineError(click.ClickException):
    exit_code = 2


class PlainErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # gRPC's own log would break up the structured one. Its errors come back as exceptions.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        escape_what_cannot_be_encoded()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except BadRequest as error:
            raise CommandLineError(printable(error.with_hint)) from None
        except AszError as error:
            raise click.ClickException(printable(error.with_hint)) from None
        except OSError as error:
            raise click.ClickException(printable(f"{error.filename or 'asz'}: {error.strerror or error}")) from None


def gathered(group: str, *declarations: str, **attributes: Any) -> Callable[[F], F]:
    """Declares an option whose value goes into `context.meta[group]`, so that it may also precede
    the command's name.
    """

    def keep(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        if value not in (None, ()):
            context.meta.setdefault(group, {})[parameter.name] = value

    return click.option(*declarations, expose_value=False, callback=keep, default=None, **attributes)


setting = functools.partial(gathered, "settings")
as_json = click.option("--json", "as_json", is_flag=True, help="Print what the API's route returns.")


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    return lambda function: functools.reduce(lambda done, decorate: decorate(done), reversed(decorators), function)


def settings_options(function: F) -> F:
    return together(
        setting("--store", metavar="FOLDER|URL", help="A folder or a postgresql:// URL. [default: your data folder]"),
        setting("--config", type=click.Path(path_type=Path), help="A settings file to read before your own."),
    )(function)


url_option = setting(
    "--url", metavar="URL", help="Ask a team's collector at its web address, instead of the local store."
)


def filter_options(function: F) -> F:
    """Adds the filter options to a command that is not generated from a question.

    `given_filters` returns their values.
    """
    return together(*map(_filter_option, parameters_of(Filters)))(function)


def _filter_option(name: str) -> Callable[[F], F]:
    def keep(context: click.Context, _: click.Parameter, value: Any) -> None:
        if name == "tz":
            terminal.ZONE.set(Filters(tz=value).zone)
        context.meta.setdefault("filters", {})[name] = value

    def make(_: object, **attributes: Any) -> click.Option:
        return option(parameters_of(Filters)[name], **attributes)

    return click.option(cls=make, expose_value=False, callback=keep)  # type: ignore[arg-type]


def given_filters() -> Filters:
    return parse(Filters, click.get_current_context().meta.get("filters", {}))


def settings(*, reads_only: bool = False) -> "Settings":
    """Loads the settings. An ignored ./asz.yaml is an error, or only a warning for a command that only reads."""
    from asz_agent.config import SettingsError
    from asz_agent.startup import load_settings
    from asz_collector.core.settings import Settings

    given = click.get_current_context().meta.get("settings", {})
    try:
        return load_settings(Settings, given, note=terminal.note if reads_only else None)
    except SettingsError as error:
        raise CommandLineError(printable(str(error))) from None


def asking_settings(*, reads_only: bool = True) -> "Settings":
    """Loads the settings of a command that can ask a collector. --store on the command line overrides ASZ_URL."""
    from msgspec.structs import replace

    given, loaded = click.get_current_context().meta.get("settings", {}), settings(reads_only=reads_only)
    if "store" in given and "url" in given:
        raise CommandLineError("give --store or --url, not both")
    return replace(loaded, url=None) if "store" in given else loaded


@contextlib.contextmanager
def client(*, reads_only: bool = True) -> Iterator["Client"]:
    """Yields a client, and afterwards says on standard error which collector answered and if an
    answer was incomplete.
    """
    from asz_collector.queries.client_choice import connect

    with connect(asking_settings(reads_only=reads_only)) as connected:
        try:
            yield connected
        except (KeyError, TypeError):
            if not connected.warnings:
                raise
            raise AszError("this version of asz cannot read the collector's answer") from None
        finally:
            for warning in filter(None, (*connected.warnings, connected.incomplete)):
                terminal.note(warning)
            if connected.is_remote:
                terminal.note(f"Asked {connected.name}.")


def explain_filters(client: "Client", filters: Filters) -> None:
    """Says on standard error why the value of a filter finds nothing."""
    if filters.is_empty:  # This spares most commands the import below.
        return
    from asz_collector.features.sessions.reading import filter_notes

    for name, text in filter_notes(client, filters).items():
        terminal.note(f"--{name}: {text}")


def filters(view: "View") -> Filters:
    """Returns the given filters, for a command that works on the store itself, and explains values
    that match nothing.
    """
    from asz_collector.queries import filter_values

    for name, text in filter_values.notes(view, asked := given_filters()).items():
        terminal.note(f"--{name}: {text}")
    return filter_values.resolved(view, asked)


def store_settings(*, reads_only: bool = False) -> "Settings":
    """Loads the settings of a command that can only work on the store itself."""
    given, loaded = click.get_current_context().meta.get("settings", {}), settings(reads_only=reads_only)
    if "url" in given:
        raise CommandLineError("this command works on a store, not through --url; run it on the collector's machine")
    if loaded.url and "store" not in given:
        given["store"] = loaded.store  # This makes the note appear only once.
        terminal.note("This command works on the store itself, not on the collector that `url` or ASZ_URL names.")
    return loaded


@contextlib.contextmanager
def writing() -> Iterator[tuple["Store", "Settings"]]:
    from asz_collector.store import open_store

    with open_store((loaded := store_settings()).store) as store:
        yield store, loaded


@contextlib.contextmanager
def reading() -> Iterator["View"]:
    from asz_collector.queries.view import viewing
    from asz_collector.store import open_store

    loaded = store_settings(reads_only=True)
    with open_store(loaded.store, read_only=True) as store, viewing(store, loaded) as view:
        yield view
