import contextlib

import pytest

from asz_collector.core.settings import Settings
from asz_collector.projections import embedder
from asz_collector.queries.client_choice import connect
from samples.processes import Machine
from tests.support.routes import question_at


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def desk(request, tmp_path_factory):
    """A machine that holds the module's `history()`, on each kind of store. Its tests only read."""
    store = request.param == "postgresql" and request.getfixturevalue("cluster").new_database()
    with contextlib.closing(Machine(tmp_path_factory.mktemp("desk"), store)) as machine:
        machine.collect(*request.module.history())
        yield machine


@pytest.fixture
def get(desk):
    """Asks a route of the API, with no server."""
    settings = Settings(store=desk.store)

    def ask(path, **query):
        question, in_path = question_at(path)
        with connect(settings) as client:
            return client.ask(question, **in_path, **query)

    return ask


@pytest.fixture(scope="module")
def embedding_model(pytestconfig):
    """A folder with the default model, which is downloaded once."""
    hub = pytest.importorskip("huggingface_hub", reason="the extra `meaning` is not installed")
    files, folder = ["*.json", "onnx/model.onnx"], pytestconfig.cache.mkdir("model")
    try:
        if not (folder / files[1]).exists():
            hub.snapshot_download(Settings().meaning_model, allow_patterns=files, local_dir=folder)
    except OSError as error:
        pytest.skip(f"the embedding model cannot be downloaded: {type(error).__name__}")
    yield str(folder)
    embedder._load.cache_clear()
