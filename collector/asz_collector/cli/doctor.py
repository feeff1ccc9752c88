"""Declares the `asz doctor` command."""

import click

from asz_collector.cli import common


@click.command()
@click.argument("session", required=False)
@common.settings_options
@common.setting("--http", metavar="HOST:PORT", help="The web address given to `asz view` or `asz serve`.")
@common.setting("--grpc", metavar="HOST:PORT", help="The gRPC address given to `asz serve`.")
@common.setting("--otlp-http", metavar="HOST:PORT", help="The OTLP/HTTP address given to `asz serve`.")
@common.as_json
def doctor(session: str | None, as_json: bool) -> None:
    """Says why a session is not shown, and what to do. SESSION is its id, or a part of it.

    It changes nothing, prints no secret and no transcript text, and exits with 1 if it finds a problem.
    """
    from asz_agent.doctor.report import finish
    from asz_collector.server.doctor import examine

    finish(examine(dict(click.get_current_context().meta.get("settings", {})), session), as_json=as_json)


COMMANDS = (doctor,)
