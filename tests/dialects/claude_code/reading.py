"""From built sessions to sources, and on to assembled structure."""

from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES
from tests.support.assembling import assemble, source

LINES = {"transcript", "flat-agent", "subagent", "model-calls", "journal"}
ANSWERED = ["input", "model_call", "text"]


def piece(kind, name, data, **key):
    return source("claude-code", kind, name, SHAPE_LINES if kind in LINES else SHAPE_DOCUMENT, **key), data


def pieces(session, without=()):
    return [piece(file.kind, file.name, file.data) for file in session.files() if file.kind not in without]


def only(evidence):
    [assembled] = assemble(evidence).values()
    return assembled


def read(session, without=()):
    return only(pieces(session, without))


def steps_of(assembled, kind, stream="main"):
    return [step for step in assembled.steps(stream) if step.kind == kind]


def texts(assembled, kind, stream="main"):
    return [assembled.text(step.content) for step in steps_of(assembled, kind, stream)]


def loose_ends(assembled):
    """Open references and records outside any Talk."""
    structure = assembled.structure
    return sorted((it.wants, it.name) for it in structure.open_references.values()) + [
        (it.kind.value, it.name) for it in structure.unplaced.values()
    ]
