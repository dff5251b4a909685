"""The files that a render or an export leaves: their names, and which of them may be written."""

import errno
import hashlib
import json
import os
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from video_context.core import paths, text
from video_context.core.arguments import CaptionMode, Preset
from video_context.core.errors import VideoContextError
from video_context.core.records import Record
from video_context.export import files
from video_context.sources import local, sidecars

_NAME_BYTES = 255  # the most that common file systems allow
_SEAL = "receipt_sha256"  # the key of a receipt's own hash, by which a changed one is known


class RenderOrder(Record):
    """What a render job is to make, and where."""

    edit_id: str
    revision: int
    output: str  # a file URI
    preset: Preset
    captions: CaptionMode
    captions_file: str | None = None  # a file URI, where they go beside the output
    attempt: str = ""  # random, so that no two jobs share a staging file

    @property
    def path(self) -> Path:
        """The file to render."""
        return paths.from_uri(self.output)

    @property
    def staging(self) -> Path:
        """The hidden file that is written first, and gets the output's name once it has been checked."""
        return self.path.with_name(f".video-context-{self.attempt}.part")

    @property
    def receipt(self) -> Path:
        """The JSON file that records what the render was made from."""
        return _receipt_path(self.path)

    @property
    def sheet(self) -> Path:
        """The contact sheet of the frames at the joins."""
        return _beside(self.path, self.path.name, ".joins.jpg")

    @property
    def subtitles(self) -> Path | None:
        """The captions file beside the output, if one was asked for."""
        return paths.from_uri(self.captions_file) if self.captions_file else None


def _beside(output: Path, base: str, suffix: str) -> Path:
    """Return a path beside the output. A name that would be too long is shortened, with a hash to keep it apart."""
    if len(os.fsencode(base + suffix)) > _NAME_BYTES:
        suffix = f"-{hashlib.sha256(os.fsencode(base)).hexdigest()[:8]}{suffix}"
        while len(os.fsencode(base + suffix)) > _NAME_BYTES:
            base = base[:-1]
    return output.with_name(base + suffix)


def _receipt_path(output: Path) -> Path:
    return _beside(output, output.name, ".receipt.json")


def _read_receipt(receipt: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        found = json.loads(receipt.read_bytes())
        if isinstance(found, dict):
            return found
    return {}


def own_receipt(order: RenderOrder, render_id: str) -> dict[str, Any] | None:
    """Return the receipt that this very render left earlier, if it is as it was written."""
    receipt = _read_receipt(order.receipt)
    seal = receipt.pop(_SEAL, None)
    return receipt if receipt.get("render_id") == render_id and seal in (None, _seal(receipt)) else None


def save_receipt(order: RenderOrder, receipt: dict[str, Any]) -> None:
    """Write the receipt with a hash of itself, by which a later change to it is noticed."""
    sealed = receipt | {_SEAL: _seal(receipt)}
    files.save(order.receipt, json.dumps(sealed, ensure_ascii=False, indent=1).encode())


def _seal(receipt: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(receipt).encode()).hexdigest()


def save_unless_there(path: Path, data: bytes) -> None:
    """Write a file unless the same render left it earlier, in which case the user may have corrected it."""
    if not os.path.lexists(path):
        files.save(path, data)


def check_free(order: RenderOrder, render_id: str) -> None:
    """Refuse an order whose files cannot be made, or would take the place of another's."""
    _check_name(order.path)
    files.check_free([order.path], overwrite=None)
    if not own_receipt(order, render_id):
        files.check_free(list(filter(None, [order.receipt, order.sheet, order.subtitles])), overwrite=None)


def _check_name(path: Path) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    try:
        (folder / path.name).lstat()
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ENOTDIR):
            problem = f"{text.readable(path)[:300]} cannot be written: {error.strerror}."
            raise VideoContextError("INVALID_ARGUMENT", problem, "Choose another name.") from None


def captions_path(output: Path, edit_id: str) -> Path:
    """Return where an edit's captions go: the output's name with .srt, or another if an ingest would misread that.

    Captions that pair with some other recording in the folder would become that recording's transcript.
    """
    if output.suffix.lower() == ".srt":
        options = [output]
    else:
        options = [output.with_suffix(".srt"), _beside(output, output.name, ".srt")]
    options.append(_beside(output, output.stem, ".edit.srt"))
    for path in options:
        if not _pairs_with_another(path, output, edit_id):
            return path
    problem = f"Captions for {text.readable(output)} would be taken for those of another recording there."
    raise VideoContextError("INVALID_ARGUMENT", problem, "Choose another name.")


def _pairs_with_another(captions: Path, output: Path, edit_id: str) -> bool:
    base = captions.name.partition(".")[0].casefold()
    try:
        media = [path for path in captions.parent.iterdir() if path.suffix[1:].lower() in local.MEDIA_EXTENSIONS]
    except OSError:
        return False
    alike = [path for path in media if _share_a_start(path.stem.casefold(), base)]
    others = [path for path in alike if path != output and _read_receipt(_receipt_path(path)).get("edit_id") != edit_id]
    if not others:
        return False
    # Ingest's own rule is asked, about empty files of the same names.
    with tempfile.TemporaryDirectory() as folder:
        for path in {captions, output, *alike}:
            Path(folder, path.name).touch()
        paired = {each.path.name for path in others for each in sidecars.find(Path(folder, path.name)).captions}
    return captions.name in paired


def _share_a_start(first: str, second: str) -> bool:
    first, second = (unicodedata.normalize("NFC", name) for name in (first, second))
    return first.startswith(second) or second.startswith(first)
