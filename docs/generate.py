"""Writes docs/reference/ from the declarations of the commands, the routes and the settings. Run `make docs`.

Nothing here asks click to lay out its help, so the pages do not depend on the terminal's width.
"""

import inspect
import itertools
import json
import re
from pathlib import Path

import click
import msgspec

from asz_agent.cli import main as asz_agent
from asz_agent.config import Duration
from asz_collector.access.callers import GRANTS
from asz_collector.cli import SECTIONS
from asz_collector.cli import main as asz
from asz_collector.cli.options import option
from asz_collector.core.settings import Address, Settings
from asz_collector.core.settings.forward import Headers
from asz_collector.queries.arguments import parameters_of
from asz_collector.queries.parameters import Filters
from asz_collector.web import openapi
from asz_collector.web.app import ROUTES
from asz_collector.web.routing import HTML, JSON

DOCS = Path(__file__).parent
NOTICE = "<!-- `make docs` writes this page. To change it, change the declarations. -->"
FILTERS = parameters_of(Filters)


def pages():
    """The text of each generated page, by its path."""
    writers = {"commands": commands_page, "api": api_page, "settings": settings_page}
    return {
        DOCS / "reference" / f"{name}.md": "\n\n".join(filter(None, (NOTICE, *write()))) + "\n"
        for name, write in writers.items()
    }


def table(headings, rows):
    lines = ["| " + " | ".join(" ".join(it.split()).replace("|", "\\|") for it in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]) if lines else ""


def code(values, between=", "):
    return between.join(f"`{it}`" for it in values)


# Commands


def commands_page():
    context = click.Context(asz)
    commands = {name: asz.get_command(context, name) for name in asz.list_commands(context)}
    shared = {it.name: it for it in commands["list"].params if it.name in ("store", "config", "url", "as_json", "tz")}
    filters = [option(it) for name, it in FILTERS.items() if name != "tz"]
    yield "# Commands"
    yield "`asz COMMAND --help` prints the same in a terminal."
    sections = {title: [it for it in names if it in commands] for title, names in SECTIONS.items()}
    links = {title: ", ".join(f"[`{it}`](#asz-{it})" for it in names) for title, names in sections.items()}
    yield table(("To", "Commands"), (links | {"Send to a collector": "[`asz-agent`](#asz-agent)"}).items())
    yield "## Shared options"
    yield "Each command below says which of these it takes."
    yield options_table(shared.values())
    yield "## Filters"
    yield "[Asking questions](../asking.md#filters) explains how they combine."
    yield options_table(filters)
    for title, names in sections.items():
        yield f"## {title}"
        for name in names:
            yield from describe_command(f"asz {name}", commands[name], shared.values(), filters)
    yield "## Send to a collector"
    yield from describe_command("asz-agent", asz_agent, (), ())


def describe_command(name, command, shared, filters, parent=None):
    """Options that are described elsewhere on the page are only named."""
    options = {option_row(it): it for it in command.params if isinstance(it, click.Option) and not it.hidden}
    elsewhere = [code(options.pop(row).opts[:1]) for row in map(option_row, shared) if row in options]
    if filters and {it.name for it in filters} <= {it.name for it in options.values()}:
        options = {row: it for row, it in options.items() if row not in set(map(option_row, filters))}
        elsewhere.insert(0, "the [filters](#filters)")
    arguments = [it.make_metavar(click.Context(command)) for it in command.params if isinstance(it, click.Argument)]
    yield f"### {name}"
    if arguments:
        yield f"`{name} [OPTIONS] {' '.join(arguments)}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # In click's help, \b marks a paragraph whose lines are kept as they are.
        is_verbatim = paragraph.startswith("\b")
        yield f"```text{paragraph[1:]}\n```" if is_verbatim else " ".join(paragraph.split())
    yield options_table(options.values())
    if elsewhere:
        yield f"It takes {', '.join(elsewhere)}" + (f", as `{parent}` does." if parent else ".")
    for child, it in sorted(getattr(command, "commands", {}).items()):
        if it.hidden:
            continue
        if command is asz_agent:
            inherited = [each for each in command.params if isinstance(each, click.Option)]
            yield from describe_command(f"{name} {child}", it, inherited, (), name)
        else:
            yield from describe_command(f"{name} {child}", it, shared, filters)


def options_table(options):
    return table(("Option", "Meaning"), map(option_row, options))


def option_row(it):
    flags, text = it.opts + it.secondary_opts, it.help or ""
    if not it.is_flag:
        choices = "|".join(it.type.choices) if isinstance(it.type, click.Choice) else None
        flags = [f"{flags[0]} {it.metavar or choices or it.type.name.split()[0].upper()}", *flags[1:]]
    if it.show_default:
        text += f" [default: {it.default}]"
    text = re.sub(r"\[default: (.*?)\]", r"Default: \1.", text)
    return code(flags), text + " Required." * it.required


# Routes


def api_page():
    document = openapi.document(it for it in ROUTES if it.media_type != HTML)
    schemas = document["components"]["schemas"]
    yield "# HTTP API"
    yield (
        "`asz view` and `asz serve` answer these routes at the address of the pages. `/api/openapi.json` has the full\n"
        "schema of every request and answer. Send a [token](../access.md) as `Authorization: Bearer TOKEN`."
    )
    yield "```sh\ncurl 'http://127.0.0.1:8787/api/stats?since=7d&by=project'\n```"
    yield (
        "An unknown parameter is refused with 400. A failure is JSON with the key `error`. An answer has the key\n"
        "`incomplete` while it [may lack something](../doctor.md#incomplete-answers)."
    )
    yield "Each route needs one right, and a token's scope or a person's role gives several:"
    yield table(("Scope of the token", "Rights"), [(f"`{name}`", code(sorted(it))) for name, it in GRANTS.items()])
    yield "## Filters"
    sessions = request_parameters(document["paths"]["/api/sessions"]["get"], schemas)
    filters = {name: row for name, row in sessions.items() if name in FILTERS}
    yield table(("Parameter", "Type", "Meaning"), filters.values())
    yield "## Routes"
    for path, methods in sorted(document["paths"].items()):
        for method, operation in sorted(methods.items()):
            yield f"### {method.upper()} {path}"
            yield " ".join(" ".join(dict.fromkeys((operation["summary"], operation["description"]))).split())
            parameters = request_parameters(operation, schemas)
            has_filters = filters.keys() <= parameters.keys()
            own = [row for name, row in parameters.items() if not has_filters or row != filters.get(name)]
            yield table(("Parameter", "Type", "Meaning"), own)
            scopes = [scope for it in operation["security"] for scope in it["token"]]
            facts = [
                "The parameters go into a JSON body." * ("requestBody" in operation),
                "It takes the [filters](#filters)." * has_filters,
                f"It needs the right {code(scopes)}." if scopes else "It needs no token.",
                describe_answer(operation["responses"]["200"]["content"], schemas),
            ]
            yield " ".join(filter(None, facts))


def request_parameters(operation, schemas):
    found = [(it["name"], it["schema"], it["required"]) for it in operation["parameters"]]
    if "requestBody" in operation:
        body = operation["requestBody"]["content"][JSON]["schema"]
        found += [(name, it, name in body["required"]) for name, it in body["properties"].items()]
    descriptions = {it["name"]: it["description"] for it in operation["parameters"]}
    rows = {}
    for name, schema, is_required in found:
        described = (it.get("description") for it in (schema, *schema.get("anyOf", ())))
        text = descriptions.get(name) or next(filter(None, described), "")
        if schema.get("default") not in (None, "", (), False):
            text += f" Default: `{json.dumps(schema['default'])}`.".replace('"', "")
        rows[name] = (f"`{name}`", json_type(schema, schemas), text + " Required." * is_required)
    return rows


def json_type(schema, schemas):
    if "$ref" in schema:
        return json_type(referent(schema, schemas), schemas)
    if "anyOf" in schema:
        return " or ".join(sorted({json_type(it, schemas) for it in schema["anyOf"]} - {"null"}))
    if "enum" in schema:
        return code(sorted(it for it in schema["enum"] if it is not None))
    return f"list of {json_type(schema['items'], schemas)}" if schema.get("items") else schema.get("type", "any")


def referent(schema, schemas):
    return schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def describe_answer(content, schemas):
    if JSON not in content:
        return f"It answers with {code(content)}."
    schema = content[JSON]["schema"]
    keys = sorted(referent(schema.get("allOf", [schema])[0], schemas).get("properties", ()))
    return f"The answer has the keys {code(keys)}." if keys else ""


# Settings


def settings_page():
    types = {it.name: it.type for it in msgspec.inspect.type_info(Settings).fields}
    yield "# Settings"
    yield (
        "Put settings into `asz.yaml` in your config folder, or into variables: `idle_gap` is `ASZ_IDLE_GAP`.\n"
        "[Installing](../installing.md#settings) says where the files are and which one wins. A duration has a unit:\n"
        "`250ms`, `30s`, `10m`, `24h`, `90d` or `2w`."
    )
    for section in (DOCS.parent / "asz.yaml").read_text(encoding="utf-8").split("\n## ")[1:]:
        title, _, body = section.partition("\n")
        yield f"## {title}"
        # A run of comment lines explains the run of commented-out keys that follows it.
        for comment, keys in re.findall(r"(?m)^((?:# .*\n)*)((?:#(?:  )?[a-z].*\n)+)", body):
            yield from describe_settings(comment, re.sub(r"(?m)^#", "", keys), types)


def describe_settings(comment, defaults, types):
    names = re.findall(r"(?m)^(\w+):", defaults)
    yield f"### {', '.join(names)}"
    for is_example, lines in itertools.groupby(comment.splitlines(), lambda it: it.startswith("#   ")):
        text = "\n".join(it[4 if is_example else 2 :] for it in lines)
        yield f"```yaml\n{text}\n```" if is_example else re.sub(r"docs/([\w-]+\.md)", r"[docs/\1](../\1)", text)
    values = dict(re.findall(r"(?m)^(\w+):(.*(?:\n  .*)*)", defaults))
    rows = [(f"`{it}`", setting_type(types[it]), code(values[it].strip().split("\n  "))) for it in names]
    yield table(("Setting", "Type", "Default"), rows)
    for name in names:
        if struct := nested_struct(types[name]):
            fields = [(f"`{it.name}`", setting_type(it.type), field_default(it)) for it in struct.fields]
            yield table((f"Field of `{name}`", "Type", "Default"), fields)


def nested_struct(kind):
    inner = getattr(kind, "item_type", None) or getattr(kind, "value_type", None) or kind
    return inner if isinstance(inner, msgspec.inspect.StructType) else None


def field_default(field):
    if field.required:
        return "required"
    if field.default in (msgspec.NODEFAULT, None, ()):
        return ""
    return code([field.default if isinstance(field.default, (str, Duration)) else json.dumps(field.default)])


def setting_type(kind):
    kinds = msgspec.inspect
    match kind:
        case kinds.UnionType():
            return " or ".join(sorted(setting_type(it) for it in kind.types if not isinstance(it, kinds.NoneType)))
        case kinds.LiteralType():
            return code(sorted(kind.values))
        case kinds.VarTupleType():
            return f"list of {setting_type(kind.item_type)}"
        case kinds.DictType():
            return f"map to {setting_type(kind.value_type)}"
        case kinds.CustomType():
            names = {Duration: "duration", Address: "HOST:PORT", Path: "path", Headers: "map to string"}
            return next((name for base, name in names.items() if issubclass(kind.cls, base)), "string")
    names = {"Str": "string", "Int": "integer", "Float": "number", "Bool": "boolean", "Struct": "object", "Any": "any"}
    return names[type(kind).__name__.removesuffix("Type")]


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
