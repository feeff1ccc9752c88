"""The attributes that an agent labels sessions with: those given with --attr, and those of a CI job."""

import os
import re
from collections.abc import Iterable

from asz_agent.config import SettingsError

# Sessions with this attribute are one project, wherever the job checked the repository out.
REPOSITORY = "ci.repository"
MAX_ATTRIBUTES = 64

_PAIR = re.compile(r"[^=\s\x00-\x1f\ud800-\udfff]{1,100}=[^\x00-\x1f\ud800-\udfff]{1,500}")
# For each provider: the variable that it sets to "true", and the variable behind each attribute.
_PROVIDERS = {
    "GITHUB_ACTIONS": {
        REPOSITORY: "GITHUB_REPOSITORY",
        "ci.commit": "GITHUB_SHA",
        "ci.job": "GITHUB_JOB",
        "ci.run": "GITHUB_RUN_ID",
    },
    "GITLAB_CI": {
        REPOSITORY: "CI_PROJECT_PATH",
        "ci.commit": "CI_COMMIT_SHA",
        "ci.pull_request": "CI_MERGE_REQUEST_IID",
        "ci.job": "CI_JOB_NAME",
        "ci.run": "CI_PIPELINE_ID",
    },
}
_GITHUB_PULL_REQUEST = re.compile(r"refs/pull/(\d+)/")


def is_valid(pair: str) -> bool:
    return _PAIR.fullmatch(pair) is not None


def check(pairs: Iterable[str]) -> None:
    if wrong := [pair for pair in pairs if not is_valid(pair)]:
        raise SettingsError(f"attr: expected KEY=VALUE, of at most 100 and 500 characters, got {wrong[0]!r}")


def ci_provider() -> str | None:
    return next((variable for variable in _PROVIDERS if os.environ.get(variable) == "true"), None)


def with_ci_job(given: tuple[str, ...]) -> tuple[str, ...]:
    """Adds the attributes of the CI job that this process runs in, except for keys that were given."""
    if not (provider := ci_provider()):
        return given
    found = {key: os.environ.get(variable, "") for key, variable in _PROVIDERS[provider].items()}
    if pull_request := _GITHUB_PULL_REQUEST.match(os.environ.get("GITHUB_REF", "")):
        found["ci.pull_request"] = pull_request[1]
    taken = {pair.partition("=")[0] for pair in given}
    return (*given, *filter(is_valid, (f"{key}={value}" for key, value in found.items() if key not in taken)))
