"""Installing pinned models from a folder, for a machine without a network. The folder is only read."""

import logging
import os
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from video_context.core import paths
from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress
from video_context.models import installer, manifest
from video_context.models.manifest import Pin
from video_context.models.results import Check, ModelFile, ModelFiles

logger = logging.getLogger(__name__)

_CHECK_NAME = "from folder"
_LIST_ADVICE = "`video-context setup --list` gives each file's address and hash."


@dataclass(frozen=True)
class FolderScanParameters:
    """Which files of a folder may be a model's. Only those are hashed."""

    unsized_bytes: int = 50_000_000  # Where a pin gives no size, any file up to this may be it.
    distinctive_bytes: int = 100_000  # Smaller files have a pinned size by chance too often to be called damaged.


PARAMETERS = FolderScanParameters()


def downloads(needed: list[Pin]) -> ModelFiles:
    """List every pinned file that is not part of an installed package, those of the needed models first."""
    files = [
        ModelFile(
            model=pin.name,
            name=name,
            url=pin.url(name),
            sha256=pinned_file["sha256"],
            size_bytes=pinned_file.get("size"),
            needed=pin in needed,
        )
        for pin in manifest.pins().values()
        if not pin.package
        for name, pinned_file in pin.files.items()
    ]
    return ModelFiles(files=sorted(files, key=lambda file: not file.needed))


@dataclass
class FolderContents:
    """What a folder holds of the pinned models."""

    folder: Path
    by_hash: dict[str, Path] = field(default_factory=dict)
    mismatches: dict[Path, int] = field(default_factory=dict)  # the sizes of files with only a pinned name or size
    converted: dict[str, list[Path]] = field(default_factory=dict)  # for a model, the models folders that hold it
    unreadable: list[Path] = field(default_factory=list)


def scan(folder: Path, home: Path, fetching: ModelProgress) -> FolderContents:
    """Find the pinned files under a folder by their hashes, whatever they are called."""
    if not folder.is_dir():
        raise VideoContextError(
            "FILE_NOT_FOUND", f"{folder} is not a folder.", "Name the one that holds the model files."
        )
    pins = manifest.pins().values()
    pinned = [(Path(name).name, pinned_file) for pin in pins for name, pinned_file in pin.files.items()]
    hashes = {pinned_file["sha256"] for _, pinned_file in pinned}
    names = {name for name, _ in pinned} | hashes  # A Hugging Face cache names a large file by its hash.
    sizes = {pinned_file["size"] for _, pinned_file in pinned if "size" in pinned_file}
    unsized = {name: pinned_file["sha256"] for name, pinned_file in pinned if "size" not in pinned_file}
    converted = {pin.folder(home).name: pin for pin in pins if pin.conversion}

    contents = FolderContents(folder)
    digests: dict[Path, str] = {}  # A link and its target are hashed once.
    for path, size in _files(folder, contents.unreadable):
        pin = converted.get(path.parent.name)
        if pin and path.with_name(manifest.RECEIPT).exists():
            if path.name == manifest.RECEIPT and not pin.package:  # A package's files are at hand, and pinned.
                contents.converted.setdefault(pin.name, []).append(path.parent.parent)
            continue
        may_be_unsized = path.name in (*unsized, *unsized.values()) or (
            bool(unsized) and 0 < size <= PARAMETERS.unsized_bytes
        )
        digest = None
        if size in sizes or may_be_unsized:
            fetching(f"Reading {folder.name}", 0)
            target = path.resolve()
            try:
                digest = digests.get(target) or paths.sha256(target)
            except OSError:
                contents.unreadable.append(path)
                continue
            digests[target] = digest
        if digest and digest in hashes:
            contents.by_hash.setdefault(digest, path)
        elif path.name in names or size in sizes:
            contents.mismatches[path] = size
    logger.debug(
        "%d files were hashed. %d have a pinned hash, and %d only a pinned name or size.",
        len(digests),
        len(contents.by_hash),
        len(contents.mismatches),
    )
    return contents


def _files(folder: Path, unreadable: list[Path]) -> Iterator[tuple[Path, int]]:
    """Yield each regular file with its size. Links are followed, and a folder is entered only once."""
    entered = set()
    walk = os.walk(folder, followlinks=True, onerror=lambda error: unreadable.append(Path(error.filename)))
    for parent, children, names in walk:
        real = Path(parent).resolve()
        if real in entered:
            children.clear()
            continue
        entered.add(real)
        children.sort()
        for name in sorted(names):
            path = Path(parent, name)
            try:
                status = path.stat()
            except OSError:  # A cache that was copied without its blobs leaves broken links.
                unreadable.append(path)
                continue
            if stat.S_ISREG(status.st_mode):
                yield path, status.st_size


def install_complete(contents: FolderContents, home: Path, fetching: ModelProgress) -> list[Check]:
    """Install each model that the folder has whole, without the network, and say which those are."""
    checks = []
    for pin in manifest.pins().values():
        other_home = None
        if _missing_files(pin, contents):
            other_home = _intact_copy(pin, contents)
            if other_home is None:
                continue
        if manifest.state(pin, home) == "verified":
            detail = f"{pin.name} is there, and was installed already"
        elif other_home:
            installer.copy_converted(pin, other_home, home, fetching)
            detail = f"Took {pin.name} as converted elsewhere, checked only against its own {manifest.RECEIPT}"
        else:
            installer.ensure(pin, home, fetching, local_files=contents.by_hash)
            detail = f"Took {pin.name}, whose files have their pinned SHA-256"
        checks.append(Check(name=_CHECK_NAME, status="ok", detail=detail, fix=None))
    return checks


def report_problems(contents: FolderContents, home: Path, taken: list[Check]) -> list[Check]:
    """Report each model that the folder has only in part or damaged. It is an error if the model is still absent."""
    checks = []
    for pin in manifest.pins().values():
        if problems := _problems(pin, contents):
            installed = manifest.state(pin, home) == "verified"
            outcome = "came from elsewhere" if installed else "was not installed"
            detail = f"{pin.name} {outcome}: {'; '.join(problems)}"
            checks.append(
                Check(name=_CHECK_NAME, status="warning" if installed else "error", detail=detail, fix=_LIST_ADVICE)
            )
    if not taken and not checks:
        detail = f"{contents.folder} holds no complete model of this release"
        if contents.mismatches:
            detail += f"; {next(iter(contents.mismatches))} does not have a pinned SHA-256"
        checks.append(Check(name=_CHECK_NAME, status="error", detail=detail, fix=_LIST_ADVICE))
    if contents.unreadable:
        detail = f"{contents.unreadable[0]} cannot be read ({len(contents.unreadable)} such in all)"
        checks.append(Check(name=_CHECK_NAME, status="warning", detail=detail, fix="Copy links with their targets."))
    return checks


def _missing_files(pin: Pin, contents: FolderContents) -> list[str]:
    return [name for name, pinned_file in pin.files.items() if pinned_file["sha256"] not in contents.by_hash]


def _intact_copy(pin: Pin, contents: FolderContents) -> Path | None:
    """Return a models folder that holds the model converted and undamaged."""
    return next(
        (other for other in contents.converted.get(pin.name, []) if manifest.state(pin, other) == "verified"), None
    )


def _problems(pin: Pin, contents: FolderContents) -> list[str]:
    """Say what is wrong with each file of a model, or nothing if the folder has all of it or no sign of it."""
    missing = _missing_files(pin, contents)
    copies = contents.converted.get(pin.name, [])
    if not missing or _intact_copy(pin, contents):
        return []
    if copies:
        return [f"{pin.folder(copies[0])} does not match its {manifest.RECEIPT}"]

    # Models share files and names, such as tokenizer.json, so only what is this model's alone is a sign of it.
    every_file = [
        (name, pinned_file) for other in manifest.pins().values() for name, pinned_file in other.files.items()
    ]
    hash_uses = Counter(pinned_file["sha256"] for _, pinned_file in every_file)
    name_uses = Counter(Path(name).name for name, _ in every_file)
    was_brought = any(
        hash_uses[pinned_file["sha256"]] == 1 for name, pinned_file in pin.files.items() if name not in missing
    )
    problems = []
    for name in missing:
        digest = pin.files[name]["sha256"]
        base_name = Path(name).name
        damaged = _damaged_copies(pin.files[name], contents)
        namesakes = [path for path in contents.mismatches if path.name == base_name]
        if (damaged and hash_uses[digest] == 1) or (namesakes and name_uses[base_name] == 1):
            was_brought = True
        suspects = damaged + namesakes
        problems.append(f"{suspects[0]} does not have the SHA-256 of {name}" if suspects else f"{name} is missing")
    return problems if was_brought else []


def _damaged_copies(pinned_file: dict[str, Any], contents: FolderContents) -> list[Path]:
    """Return the files that lack a pinned file's hash, but have its size or are named after that hash."""
    same_size = [
        path
        for path, size in contents.mismatches.items()
        if size == pinned_file.get("size") and size > PARAMETERS.distinctive_bytes
    ]
    return same_size + [path for path in contents.mismatches if path.name == pinned_file["sha256"]]
