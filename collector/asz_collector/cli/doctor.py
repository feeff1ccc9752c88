"""`asz doctor`."""

import click

from asz_collector.cli import common


@click.command()
@click.argument("session", required=False)
@common.settings_options
@common.setting("--http", metavar="HOST:PORT", help="As it is given to `asz view` or `asz serve`.")
@common.setting("--grpc", metavar="HOST:PORT", help="Likewise.")
@common.setting("--otlp-http", metavar="HOST:PORT", help="Likewise.")
@common.as_json
def doctor(session: str | None, as_json: bool) -> None:
    """Says why a session is not shown, and what to do. SESSION is its id, or a part of it.

    It changes nothing, prints no secret and no transcript text, and exits with 1 if it finds a problem.
    """
    from asz_agent.doctor.report import finish
    from asz_collector.server.doctor import examine

    finish(examine(dict(click.get_current_context().meta.get("settings", {})), session), as_json=as_json)


COMMANDS = (doctor,)
