"""Runs a collector: its listeners, the pipeline and, for `asz view`, the reading of local files."""

import asyncio
import contextlib
import signal
import ssl
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aiohttp import web

from asz_agent import local
from asz_agent.privacy.redaction import Masker
from asz_agent.privacy.telemetry import TelemetryAdmission
from asz_collector.access.gate import Gate
from asz_collector.core.errors import AszError
from asz_collector.core.metrics import Metrics
from asz_collector.core.settings import Address, Settings
from asz_collector.core.supervisor import Supervisor
from asz_collector.ingest.lander import Lander
from asz_collector.pipeline.local import LocalFiles
from asz_collector.pipeline.rounds import Round
from asz_collector.pipeline.worker import Pipeline
from asz_collector.queries.live_updates import Changes
from asz_collector.receivers.intake import Intake
from asz_collector.server import shortcut
from asz_collector.server.tasks import all_tasks
from asz_collector.store import open_store
from asz_collector.store.base import Store
from asz_collector.web.app import application
from asz_collector.web.services import Services

DRAIN_SECONDS = 10


class Listening(NamedTuple):
    http: Address
    grpc: Address | None = None
    otlp_http: Address | None = None


def run(settings: Settings, *, receive: bool, read_files: bool, started: Callable[[Listening], None]) -> None:
    """Runs until SIGTERM or SIGINT, and then finishes the requests under way."""
    # Assembly holds the GIL for long stretches, and a request needs it back many times.
    sys.setswitchinterval(0.001)
    with open_store(settings.store) as store:
        asyncio.run(_serve(settings, store, receive, read_files, started))


async def _serve(
    settings: Settings, store: Store, receive: bool, read_files: bool, started: Callable[[Listening], None]
) -> None:
    stopping = _set_by_signals()
    addresses = (settings.http, settings.grpc, settings.otlp_http) if receive else (settings.http,)
    exposed = bool(settings.sso_issuer) or not all(address.is_loopback for address in addresses)
    services = _services(settings, store, exposed)
    services.local = LocalFiles(local.looked_in(settings)) if read_files else None
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(services.pipeline)
        pages = application(services)
        if receive:
            listening = await _receive(stack, services, pages)
        else:
            listening = Listening(await _listen(stack, pages, settings, settings.http, "--http"))
        stack.enter_context(Supervisor(store.faults, all_tasks(services)))
        await stack.enter_async_context(shortcut.listening(services))
        started(listening)
        await stopping.wait()
        services.draining = True
        services.changes.wake_readers()


def _set_by_signals() -> asyncio.Event:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        try:
            loop.add_signal_handler(number, stopping.set)
        except NotImplementedError:  # Windows has no such handlers.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
    return stopping


def _services(settings: Settings, store: Store, exposed: bool) -> Services:
    pipeline, metrics, changes = Pipeline(store, settings), Metrics(), Changes(store)

    def note(rounds: Sequence[Round]) -> None:
        for finished in rounds:
            metrics.rounds.labels("failed" if finished.error else "done").inc()
            metrics.assembly_seconds.observe(finished.seconds)
            if finished.emptied:
                changes.note_removal(finished.job.key.owner, *finished.job.name)
        changes.note_commit()

    pipeline.listeners.append(note)
    return Services(settings, store, pipeline, Gate(store, settings.rate_limit, exposed=exposed), metrics, changes)


async def _receive(stack: contextlib.AsyncExitStack, services: Services, pages: web.Application) -> Listening:
    from asz_collector.receivers import feedback, otlp_http, session_data_http
    from asz_collector.receivers.grpc_server import GrpcListener

    settings, store = services.settings, services.store
    lander = Lander(store, services.pipeline.wake, services.metrics, settings.max_queue_mib << 20)
    stack.callback(lander.close)
    masker = Masker(settings.mask_patterns, enabled=settings.mask)
    admission = TelemetryAdmission(settings) if services.local else None
    intake = Intake(settings, store, lander, services.gate, services.metrics, masker, admission)
    pages.add_routes([*session_data_http.routes(intake), *feedback.routes(intake)])
    otlp = otlp_http.application(intake)
    otlp.add_routes(feedback.routes(intake))
    http = await _listen(stack, pages, settings, settings.http, "--http")
    over_http = await _listen(stack, otlp, settings, settings.otlp_http, "--otlp-http")
    listener = GrpcListener(intake)
    port = await listener.start()
    stack.push_async_callback(listener.stop, DRAIN_SECONDS)
    return Listening(http, Address(settings.grpc.host, port), over_http)


async def _listen(
    stack: contextlib.AsyncExitStack, app: web.Application, settings: Settings, address: Address, option: str
) -> Address:
    tls = _tls(settings)
    # No access log: a URL can hold the text of a search.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS, max_line_size=1 << 15)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, address.host, address.port, ssl_context=tls, backlog=1024).start()
    except OSError as error:
        reason = (error.strerror or "").rpartition(": ")[2].lower()
        raise AszError(f"cannot listen on {address}: {reason}; choose another with {option}") from None
    return Address(address.host, runner.addresses[0][1])


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise AszError(f"cannot use {settings.tls_cert} and {settings.tls_key} for TLS: {error.strerror}") from None
    return context
