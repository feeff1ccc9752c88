"""The checks of `asz doctor` on the collector's side: the store, its work, its contents and the ports."""

import contextlib
import errno
import http.client
import re
import socket
import ssl
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import select

from asz_agent import config, consent
from asz_agent.doctor import command, files, system
from asz_agent.doctor import settings as settings_check
from asz_agent.doctor.report import Result, counted, note, ok, problem
from asz_agent.local import keeping_host
from asz_agent.reading.survey import Finding, survey
from asz_agent.settings import Unset
from asz_agent.startup import load_settings, with_remembered
from asz_agent.state import StateError
from asz_agent.terminal import size
from asz_assembler.model import Unplaced
from asz_assembler.records import Kind
from asz_collector.access.teams import owners_by_team
from asz_collector.core.errors import AszError, NoStore, NotFound, OlderStore
from asz_collector.core.keys import NO_OWNER
from asz_collector.core.settings import Address, Settings
from asz_collector.dialects.otel.unrecognised import UNREAD_CALL
from asz_collector.evidence.heads import newest_files
from asz_collector.features.alerts.history import list_alerts
from asz_collector.features.team.machines import list_agents
from asz_collector.ingest.landing import source_states
from asz_collector.queries import store_status
from asz_collector.queries.destination_state import describe_destination, is_failing
from asz_collector.queries.lookup import find_session
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.stats import stats
from asz_collector.queries.view import View, viewing
from asz_collector.store import backfill, bodies, open_store
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import sessions, unplaced

_COLLECT = "run `asz collect --once`, or keep `asz view` running"
_SAMPLED_RECORDS = 5000
_LISTED = 10
_TIMEOUT_SECONDS = 3
# A type's or a model's name comes from a transcript, so only what looks like one is printed.
_NAME = re.compile(r"[\w$./:@\[\]-]{1,80}")


def examine(options: dict[str, Any], wanted: str | None) -> Iterator[Result]:
    try:
        settings = load_settings(Settings, options, note=lambda _: None)
        as_agent = with_remembered(settings)
    except (config.SettingsError, StateError) as error:
        yield settings_check.refused(error)
        return
    yield from settings_check.in_force(settings, options)
    found = list(survey(settings))
    yield from command.machine(settings, found)
    is_serving = _ask_own_port(settings, "/healthz") == {"status": "ok"}
    yield from _ports(settings, is_serving)
    # A collector that cannot write to its store cannot leave its faults there either.
    if is_serving and (why := _ask_own_port(settings, "/readyz").get("error")):
        yield problem("tasks", f"the running asz is not ready: {why}", "it keeps trying; remove the cause")
    # A collector is contacted only if one is configured, and this machine's files are then looked for there.
    ships = not isinstance(as_agent.collector, Unset)
    yield from _store(settings, None if ships else found, wanted, is_serving)
    if ships:
        waiting = consent.waiting(as_agent)
        yield from command.shipping(as_agent, [it for it in found if it.runtime not in waiting], wanted)


def _ports(settings: Settings, is_serving: bool) -> Iterator[Result]:
    for name, address in (("http", settings.http), ("grpc", settings.grpc), ("otlp_http", settings.otlp_http)):
        error = _binding_error(address)
        if error is None:
            yield ok("ports", f"{name} {address} is free")
        elif is_serving and error.errno == errno.EADDRINUSE:
            yield ok("ports", f"{name} {address} is in use{'' if name != 'http' else ' by a running asz'}")
        elif name == "http":
            yield problem("ports", f"http {address}: {error.strerror}", "choose another with --http")
        else:
            advice = f"`asz serve` and `asz view --otlp` need it; choose another with --{name.replace('_', '-')}"
            yield note("ports", f"{name} {address}: {error.strerror}", advice)
    if settings.tls_cert:
        try:
            ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(settings.tls_cert, settings.tls_key, "")
            yield ok("tls", f"{settings.tls_cert} and its key can be served")
        except OSError as error:
            advice = "`tls_cert` and `tls_key` must be a PEM chain and its own key, with no passphrase"
            yield problem("tls", f"cannot serve {settings.tls_cert}: {error.strerror}", advice)


def _binding_error(address: Address) -> OSError | None:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server((address.host, address.port), family=family).close()
    except OSError as error:
        return OSError(error.errno, (error.strerror or "").partition(" (")[0].lower())
    return None


def _ask_own_port(settings: Settings, path: str) -> dict[str, Any]:
    """Returns the JSON answer of whatever listens on `http`, or an empty dict."""
    address, secure = settings.http, settings.tls_cert is not None
    if not (error := _binding_error(address)) or error.errno != errno.EADDRINUSE:
        return {}
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host)
    # It is this machine's own port and nothing is sent, so the certificate does not matter.
    unchecked = ssl.create_default_context()
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    connection = (
        http.client.HTTPSConnection(host, address.port, timeout=_TIMEOUT_SECONDS, context=unchecked)
        if secure
        else http.client.HTTPConnection(host, address.port, timeout=_TIMEOUT_SECONDS)
    )
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException, msgspec.DecodeError):
        connection.request("GET", path)
        return msgspec.json.decode(connection.getresponse().read(4096), type=dict[str, Any])
    return {}


def _store(settings: Settings, found: Sequence[Finding] | None, wanted: str | None, serving: bool) -> Iterator[Result]:
    folder = None if "://" in settings.store else Path(settings.store).expanduser()
    if folder:
        yield system.free_space("store", folder, "store")
    try:
        with open_store(settings.store, read_only=True, may_migrate=False) as store, viewing(store, settings) as view:
            totals = stats(view, Filters(), "model")
            on_disk = f", {size(sum(file.stat().st_size for file in folder.glob('*.db*')))}" if folder else ""
            yield ok("store", f"{counted(totals['sessions'], 'session')} in {store.name}{on_disk}")
            yield from _work(view, serving)
            yield from _alerts(view)
            yield from _contents(view, totals)
            if found is not None:
                host = keeping_host(settings, newest_files(view.connection, NO_OWNER)).host
                yield from files.arrivals(found, source_states(view.connection, NO_OWNER, host), wanted, _COLLECT)
            if wanted:
                yield _session(view, wanted)
    except NoStore:
        has_files = found and not all(it.skipped for it in found)
        yield (problem if has_files else note)("store", "nothing has been collected yet", _COLLECT)
    except OlderStore:
        advice = "start `asz view` or `asz serve`, which upgrades it"
        yield problem("store", "the store is from an earlier version of asz", advice)
    except AszError as error:
        yield problem("store", str(error), "check `store`; if it is correct and reachable, run `asz verify`")


def _work(view: View, serving: bool) -> Iterator[Result]:
    status = store_status.status(view)
    if not status["pending"]:
        yield ok("work", "nothing is waiting to be assembled")
    else:
        text = f"{counted(status['pending'], 'session')} to be assembled{' or upgraded' if status['upgrade'] else ''}"
        yield note("work", text, "the running asz is working on them") if serving else problem("work", text, _COLLECT)
    if status["failed"]:
        causes = ", ".join(sorted({it["error"].partition(":")[0] for it in status["failures"]}))
        advice = "`asz status` lists them, and `asz rebuild` tries again; if they still fail, report it"
        yield problem("work", f"{counted(status['failed'], 'session')} could not be assembled ({causes})", advice)
    for fault in status["faults"]:
        advice = "asz keeps trying; remove the cause, or report it if it is an error in asz"
        yield problem("tasks", f"{fault['task']} is failing: {fault['reason']}", advice)
    if backfill.is_unfinished(view.connection) and not serving:
        yield problem("work", "only part of the local history has been read", _COLLECT)
    for sentence in store_status.sentences(status | {"faults": []}):
        yield note("store", sentence)
    for destination in status["forwarding"]:
        text = describe_destination(destination).removesuffix(".")
        if is_failing(destination):
            yield problem("forward", text, "check that destination, and its entry in the setting `forward`")
        else:
            yield (note if destination["spans_refused"] else ok)("forward", text)
    agents = list_agents(view, Paging(limit=200))["agents"]
    if refused := [it["host"] for it in agents if it["refused"]]:
        advice = "the Machines page says why; `asz-agent login` there gets a new token"
        yield note("agents", f"{counted(len(refused), 'agent')} refused: {', '.join(refused[:_LISTED])}", advice)
    if silent := [it["host"] for it in agents if not (it["in_contact"] or it["refused"])]:
        advice = "run `asz-agent doctor` there, if the machine is on"
        yield note("agents", f"{counted(len(silent), 'agent')} silent: {', '.join(silent[:_LISTED])}", advice)


def _alerts(view: View) -> Iterator[Result]:
    if errors := [it["delivery_error"] for it in list_alerts(view, Paging())["alerts"] if it["delivery"] == "retrying"]:
        advice = "check `alert_webhook`; `asz alerts --test` tries it"
        yield problem("alerts", f"{counted(len(errors), 'alert')} not delivered: {errors[0]}", advice)
    named = {team for rule in view.settings.alerts if rule.by == "team" for team in rule.only}
    known = {team.casefold() for team in owners_by_team(view.connection)}
    if absent := sorted(team for team in named if team.casefold() not in known):
        advice = "check the name; a team exists once one of its members has signed in"
        yield note("alerts", f"a budget names a team with no member: {', '.join(absent)}", advice)


def _contents(view: View, totals: dict[str, Any]) -> Iterator[Result]:
    unpriced: Counter[str] = Counter()
    for group in totals["groups"]:
        if group["calls_without_price"]:
            unpriced[_named(group["key"])] += group["calls_without_price"]
    if unpriced:
        advice = "costs leave these calls out; `asz prices` prints the lines to add"
        yield note("prices", f"calls with no price: {_most_common(unpriced)}", advice)
    else:
        yield ok("prices", "every call that has usage has a price")
    query = select(sessions.c.runtime, unplaced.c.body).join(unplaced, same_session(sessions, unplaced))
    query = query.where(sessions.c.unknown_records > 0, unplaced.c.kind == Kind.UNKNOWN.value).limit(_SAMPLED_RECORDS)
    rows = view.connection.execute(query)
    if unknown := Counter(f"{runtime} {_named(bodies.decode(Unplaced, body).name)}" for runtime, body in rows):
        advice = "they are kept, and a later asz will read them; upgrade, or report these names"
        yield note("records", f"unknown types: {_most_common(unknown)}", advice)
    if unreadable := totals["unreadable_records"]:
        advice = "each session's page lists its own"
        yield note("records", f"{counted(unreadable, 'record')} kept but unreadable", advice)
        yield from _unread_model_calls(view)
    if not (unknown or unreadable):
        yield ok("records", "all records are of known types")


def _unread_model_calls(view: View) -> Iterator[Result]:
    query = select(unplaced.c.body).join(sessions, same_session(sessions, unplaced))
    query = query.where(sessions.c.unreadable_records > 0, unplaced.c.kind == Kind.UNREADABLE.value)
    kept = (bodies.decode(Unplaced, body) for body in view.connection.scalars(query.limit(_SAMPLED_RECORDS)))
    if calls := Counter(_named((it.name or "").rpartition(" from ")[2]) for it in kept if it.note == UNREAD_CALL):
        advice = "the totals leave them out; use a gen_ai.* or OpenInference instrumentation, or report these names"
        yield problem("spans", f"model calls in a format that asz cannot read, from: {_most_common(calls)}", advice)


def _session(view: View, wanted: str) -> Result:
    try:
        row = find_session(view, wanted, by_prefix=True).row
    except NotFound:
        advice = "a sub-agent is part of its parent"
        return note("session", "the store has no session whose id starts with that", advice)
    except AszError:
        return note("session", "that prefix matches several sessions in the store", "give more of the id")
    if row.error:
        return problem("session", f"{row.native_id} could not be assembled", "`asz status` says why")
    if not row.listed:
        return note("session", f"{row.native_id} has no prompt, so lists leave it out", "`asz list --all` shows it")
    return ok("session", f"{row.native_id} is in the store, and `asz show {row.native_id}` prints it")


def _named(name: str | None) -> str:
    return name if name and _NAME.fullmatch(name) else "(unnamed)"


def _most_common(counts: Counter[str]) -> str:
    rest = f", and {len(counts) - _LISTED} more" if len(counts) > _LISTED else ""
    return ", ".join(f"{name} ({number:,})" for name, number in counts.most_common(_LISTED)) + rest
