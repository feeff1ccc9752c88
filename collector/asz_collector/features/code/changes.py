"""A commit's changes as digests of lines. This is all that a collector is told about the source code."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from asz_collector.core.errors import BadRequest

MAX_COMMITS = 500
MAX_LINES = 500_000  # Added and removed, in one question.
TOO_LARGE = f"These commits change more than {MAX_LINES:,} lines, which is more than asz matches at once."

Digest = Annotated[int, Meta(ge=0, lt=2**32)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Time = Annotated[int, Meta(ge=0, lt=2**60, description="Unix milliseconds.")]
FilePath = Annotated[str, Meta(pattern=r"^[^\x00]+$", max_length=4096, description="From the repository's root.")]
Hash = Annotated[str, Meta(pattern="^[0-9a-f]{4,64}$")]


class FileChange(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    path: FilePath
    old_path: FilePath | None = None  # Where the commit renamed the file.
    added: list[Digest] = []
    removed: list[Digest] = []
    # Where the added lines are: the number of the first line and the count, for each stretch.
    stretches: list[tuple[Count, Count]] = []
    # The digests of added lines that the file held before as well.
    repeated: list[Digest] = []
    # Those of them that it only formatted differently, in their place.
    reformatted: list[Digest] = []
    # For an added line that took a removed line's place: its index in `added`, and the digest of the replacement.
    replacements: list[tuple[Count, Digest]] = []
    binary: bool = False

    @property
    def paths(self) -> list[str]:
        return [self.path, *filter(None, [self.old_path])]

    def line_numbers(self) -> list[int]:
        """Returns the line number of each added line."""
        return [number for first, count in self.stretches for number in range(first, first + count)]

    def __post_init__(self) -> None:
        if sum(count for _, count in self.stretches) != len(self.added):
            raise ValueError("`stretches` must count the lines of `added`")


class CommitChange(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    sha: Hash | None = None  # None for what is not committed.
    authored: Time | None = None
    committed: Time | None = None
    files: list[FileChange] = []


def check_size(files: Iterable[FileChange]) -> None:
    if sum(len(it.added) + len(it.removed) for it in files) > MAX_LINES:
        raise BadRequest(TOO_LARGE)
