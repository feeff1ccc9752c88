"""Recognises the model servers that people run themselves, to which no list price applies."""

import re

_LOCAL_SERVER = re.compile(
    r"(?:ollama(?:_chat)?|lm[ _-]?studio|(?:hosted_)?vllm|llama[._-]?cpp|llamafile|"
    r"local(?:ai)?|oss|sglang|mlx|gpt4all)\b",
    re.IGNORECASE,
)
# A size tag, as in "deepseek-r1:14b", or a file of weights.
_LOCAL_MODEL = re.compile(rf"^{_LOCAL_SERVER.pattern}[/:]|:(?:\d+x)?\d+(?:\.\d+)?[bm]\b|[.-]gguf\b", re.IGNORECASE)


def is_local_provider(name: object) -> bool:
    return isinstance(name, str) and _LOCAL_SERVER.match(name) is not None


def is_local_model(name: str) -> bool:
    """Says whether a name is a local model's.

    It can equal a commercial model's name, apart from what its server adds.
    """
    return _LOCAL_MODEL.search(name) is not None
