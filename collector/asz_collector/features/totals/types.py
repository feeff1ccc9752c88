"""The parameters and results of the questions on totals and prices."""

from typing import Annotated, Literal

from msgspec import Struct

from asz_collector.queries.arguments import about


class Grouping(Struct, frozen=True, kw_only=True):
    by: Annotated[
        str | None,
        about(
            "Also give groups: day, week, month, project, branch, model, tool, node, runtime, owner, team, host, "
            "session, talk, attr:KEY, score:NAME, token for the dollars of each kind of token, "
            "or skill and mcp_server for the uses and the cost of each.",
            metavar="WHAT",
        ),
    ] = None


class Encoding(Struct, frozen=True, kw_only=True):
    format: Annotated[Literal["json", "csv"], about("The format of the answer.")] = "json"
    explain: Annotated[bool, about("Add `notes` that say what the totals leave out.")] = False


class Layout(Struct, frozen=True, kw_only=True):
    csv: Annotated[bool, about("Print CSV.")] = False
    format: Annotated[Literal["table", "json", "csv"], about("How to print the totals.")] = "table"


class GroupWindow(Struct, frozen=True, kw_only=True):
    limit: Annotated[int, about("How many groups to give, up to 50.", ge=1)] = 20
    skip: Annotated[int, about("The `next_skip` of the answer before.", ge=0)] = 0


class Refresh(Struct, frozen=True, kw_only=True):
    refresh: Annotated[bool, about("Download the newest list prices first. asz never does so by itself.")] = False
    source: Annotated[
        str | None, about("Refresh from this copy of the list, which may be a file: URL.", metavar="URL")
    ] = None
