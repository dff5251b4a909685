"""Reading a .env file as people type it and as Windows saves it."""

import io
import json
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import parse_stream

from video_context.core.errors import VideoContextError

# python-dotenv reads "C:\new" in quotes as holding a line break, so backslashes are hidden from it as this
# private-use character.
_HIDDEN_BACKSLASH = "\uf8fe"
_UNDECODED = "\ufffd"


class EnvLine(NamedTuple):
    """One NAME=value of the file, with its line number."""

    line: int
    name: str
    value: str


def read(path: Path) -> list[EnvLine]:
    """Return the file's assignments in order, with their names in upper case."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise VideoContextError("INVALID_ARGUMENT", f"{path} cannot be read: {error.strerror}.") from None
    # This tells UTF-8, UTF-16 and UTF-32 apart for certain. A legacy code page could only be guessed from the few
    # letters of a path, and a wrong guess would open another folder.
    content = data.decode(json.detect_encoding(data), errors="replace")
    entries = []
    for binding in parse_stream(io.StringIO(content.replace("\\", _HIDDEN_BACKSLASH), newline=None)):
        written = binding.original.string
        # python-dotenv counts from the blank lines before an assignment.
        blank_lines = written[: len(written) - len(written.lstrip())].count("\n")
        line = binding.original.line + blank_lines
        if binding.error or (binding.key and binding.value is None):
            raise _line_error(path, line, "is not of the form NAME=value", "Correct it, or start it with #.")
        if binding.key and binding.value is not None:
            if _UNDECODED in binding.key + binding.value:
                raise _line_error(
                    path, line, "is in a legacy encoding, such as Windows-1252", "Save the file as UTF-8."
                )
            entries.append(EnvLine(line, binding.key.upper(), binding.value.replace(_HIDDEN_BACKSLASH, "\\")))
    return entries


def _line_error(path: Path, line: int, problem: str, hint: str) -> VideoContextError:
    return VideoContextError("INVALID_ARGUMENT", f"Line {line} of {path} {problem}.", hint)
