"""The small ONNX model that turns text into vectors, from a model hub or a folder."""

import functools
import importlib.util
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from asz_collector.core.errors import AszError, BadRequest
from asz_collector.core.keys import digest

# More than a small model reads.
MAX_CHARACTERS = 1200
SCALE = 127  # A vector's numbers are kept as single bytes.

_loading = threading.Lock()


class Embedder:
    def __init__(self, model: str) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        onnxruntime.disable_telemetry_events()
        folder = Path(model).expanduser() if model.startswith("~") or Path(model).is_absolute() else None
        file = "model.onnx" if folder and (folder / "model.onnx").is_file() else "onnx/model.onnx"
        if folder and not (folder / file).is_file():
            raise AszError(f"meaning_model: {folder} holds neither model.onnx nor onnx/model.onnx")
        self.number, name = digest(model), f"asz/{digest(model):x}"
        if not any(it["model"] == name for it in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=model), dim=0, model_file=file)
        try:
            self._model = TextEmbedding(name, str(_cache()), threads=1, specific_model_path=folder and str(folder))
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise AszError(f"meaning_model: cannot load {model}: {cause} A folder with the model works too.") from None

    def vectors(self, texts: Sequence[str]) -> list[Any]:
        """Returns unit vectors. It embeds one text at a time, since a batch is padded to its longest."""
        return list(self._model.embed([it[:MAX_CHARACTERS] for it in texts], batch_size=1))

    def packed(self, text: str) -> bytes:
        (vector,) = self.vectors([text])
        return bytes((vector * (SCALE / abs(vector).max())).round().astype("int8"))


def is_installed() -> bool:
    return importlib.util.find_spec("fastembed") is not None


def is_at_hand(model: str) -> bool:
    """Says whether loading the model needs no download."""
    is_folder = model.startswith("~") or Path(model).is_absolute()
    return is_installed() and (
        is_folder or any(_cache().glob(f"models--{model.replace('/', '--')}/snapshots/*/onnx/*"))
    )


def _cache() -> Path:
    return platformdirs.user_cache_path("asz", appauthor=False) / "models"


def is_loaded() -> bool:
    """Says whether this process has been asked to search by meaning."""
    return _load.cache_info().currsize > 0


def load(model: str) -> Embedder:
    """Loads a model. The first call on a machine downloads it from the hub."""
    if not is_installed():
        raise BadRequest("search by meaning needs the extra `meaning`: pip install 'asz[meaning]'")
    with _loading:
        return _load(model)


_load = functools.cache(Embedder)
