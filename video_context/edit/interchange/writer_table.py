"""The table of formats. It names their writers without importing them, so that listing the tools stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from video_context.edit.interchange.sequence import EditorSequence

Loss = Literal["volume", "fades", "picture fades", "captions", "mixed rates", "over 999 clips"]


class InterchangeFormat(NamedTuple):
    """A file format for other editors."""

    module: str  # in this package, with a function `write(sequence) -> str`
    losses: set[Loss]  # what the format cannot hold, which the user is told if the edit uses it
    label: str | None = None  # for an extension that does not say what the format is

    def write(self, sequence: EditorSequence) -> str:
        """Return the text of the file."""
        written: str = import_module(f"video_context.edit.interchange.{self.module}").write(sequence)
        return written


FORMATS = {
    ".otio": InterchangeFormat("otio", {"volume", "fades", "captions"}),
    ".fcpxml": InterchangeFormat("fcpxml", {"picture fades", "captions"}),
    ".xml": InterchangeFormat("fcp7", {"fades", "captions"}, "FCP7, for Premiere"),
    ".edl": InterchangeFormat("edl", {"volume", "fades", "captions", "mixed rates", "over 999 clips"}),
}
CAPTIONS_SUFFIX = ".srt"
SUFFIXES = (*FORMATS, CAPTIONS_SUFFIX)

_LISTED = ", ".join(f"{suffix} ({each.label})" if each.label else suffix for suffix, each in FORMATS.items())
OUTPUT_DESCRIPTION = f"A {_LISTED} or {CAPTIONS_SUFFIX} file."
