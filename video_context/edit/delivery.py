"""What a one-command edit writes, given the name of its output."""

from pathlib import Path

from video_context.core.arguments import CaptionMode
from video_context.edit.interchange.writer_table import CAPTIONS_SUFFIX, SUFFIXES
from video_context.export import files


def is_export(output: Path) -> bool:
    """Tell whether the name is that of a file for another editor, rather than of a media file to render."""
    return output.suffix.lower() in SUFFIXES


def captions_to_export(output: Path, captions: CaptionMode) -> Path | None:
    """Return the captions file to write before an export, if any. An export has no picture to draw them on.

    Raises if the output's name is taken, so that a refused export leaves no captions behind.
    """
    if captions == "none" or output.suffix.lower() == CAPTIONS_SUFFIX:
        return None
    files.check_free([output], overwrite=None)
    return output.with_suffix(CAPTIONS_SUFFIX)
