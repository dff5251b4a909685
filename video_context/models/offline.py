"""Installing pinned models from a folder, for a machine without a network. The folder is only read."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from video_context.core.errors import VideoContextError
from video_context.core.records import ModelProgress
from video_context.core.results import Result
from video_context.models import manifest
from video_context.models.manifest import Pin
from video_context.models.results import Check

CHECK = "from folder"
_LIST_ADVICE = "`video-context setup --list` gives each file's address and hash."
# A file is hashed only if it has a pinned size or name. Where a pin gives no size, any file up to this may be it.
_UNSIZED_BYTES = 50_000_000
_TELLING_BYTES = 100_000  # Smaller files have a pinned size by chance too often to be called damaged copies.


class ModelFile(Result):
    model: str
    name: str
    url: str
    sha256: str
    size_bytes: int | None
    needed: bool  # by this machine, with its present settings


class ModelFiles(Result):
    files: list[ModelFile]


def downloads(needed: list[Pin]) -> ModelFiles:
    """List every pinned file that is not part of an installed package, those of the needed models first."""
    files = [
        ModelFile(
            model=pin.name,
            name=name,
            url=pin.url(name),
            sha256=facts["sha256"],
            size_bytes=facts.get("size"),
            needed=pin in needed,
        )
        for pin in manifest.pins().values()
        if not pin.package
        for name, facts in pin.files.items()
    ]
    return ModelFiles(files=sorted(files, key=lambda file: not file.needed))


@dataclass
class Contents:
    """What a folder holds of the pinned models."""

    folder: Path
    by_hash: dict[str, Path] = field(default_factory=dict)
    strangers: list[tuple[Path, int]] = field(default_factory=list)  # of a pinned name or size but no pinned hash
    converted: dict[str, list[Path]] = field(default_factory=dict)  # for a model, the models folders that hold it
    unreadable: list[Path] = field(default_factory=list)


def scan(folder: Path, home: Path, fetching: ModelProgress) -> Contents:
    """Find the pinned files under a folder by their hashes, whatever they are called."""
    if not folder.is_dir():
        raise VideoContextError(
            "FILE_NOT_FOUND", f"{folder} is not a folder.", "Name the one that holds the model files."
        )
    pins = manifest.pins().values()
    pinned = [(Path(name).name, facts) for pin in pins for name, facts in pin.files.items()]
    hashes = {facts["sha256"] for _, facts in pinned}
    names = {name for name, _ in pinned} | hashes  # A Hugging Face cache names a large file by its hash.
    sizes = {facts["size"] for _, facts in pinned if "size" in facts}
    unsized = {name: facts["sha256"] for name, facts in pinned if "size" not in facts}
    converted = {pin.folder(home).name: pin for pin in pins if pin.conversion}

    contents = Contents(folder)
    digests: dict[Path, str] = {}  # A link and its target are hashed once.
    for path, size in _files(folder, contents.unreadable):
        if (pin := converted.get(path.parent.name)) and path.with_name(manifest.RECEIPT).exists():
            if path.name == manifest.RECEIPT and not pin.package:  # A package's files are at hand, and pinned.
                contents.converted.setdefault(pin.name, []).append(path.parent.parent)
            continue
        may_be_unsized = path.name in (*unsized, *unsized.values()) or (bool(unsized) and 0 < size <= _UNSIZED_BYTES)
        digest = None
        if size in sizes or may_be_unsized:
            fetching(f"Reading {folder.name}", 0)
            target = path.resolve()
            try:
                digest = digests[target] = digests.get(target) or manifest.sha256(target)
            except OSError:
                contents.unreadable.append(path)
                continue
        if digest and digest in hashes:
            contents.by_hash.setdefault(digest, path)
        elif path.name in names or size in sizes:
            contents.strangers.append((path, size))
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


def install_complete(contents: Contents, home: Path, fetching: ModelProgress) -> list[Check]:
    """Install each model that the folder has whole, without the network, and say which those are."""
    checks = []
    for pin in manifest.pins().values():
        other_home = None
        if _lacking(pin, contents):
            other_home = _intact_copy(pin, contents)
            if other_home is None:
                continue
        if manifest.state(pin, home) == "verified":
            detail = f"{pin.name} is there, and was installed already"
        elif other_home:
            manifest.copy_converted(pin, other_home, home, fetching)
            detail = f"Took {pin.name} as converted elsewhere, checked only against its own {manifest.RECEIPT}"
        else:
            manifest.ensure(pin, home, fetching, at_hand=contents.by_hash)
            detail = f"Took {pin.name}, whose files have their pinned SHA-256"
        checks.append(Check(name=CHECK, status="ok", detail=detail, fix=None))
    return checks


def shortcomings(contents: Contents, home: Path, taken: list[Check]) -> list[Check]:
    """Report each model that the folder has only in part or damaged. It is an error if the model is still absent."""
    checks = []
    for pin in manifest.pins().values():
        if problems := _problems(pin, contents):
            installed = manifest.state(pin, home) == "verified"
            detail = f"{pin.name} {'came from elsewhere' if installed else 'was not installed'}: {'; '.join(problems)}"
            checks.append(
                Check(name=CHECK, status="warning" if installed else "error", detail=detail, fix=_LIST_ADVICE)
            )
    if not taken and not checks:
        detail = f"{contents.folder} holds no complete model of this release"
        if contents.strangers:
            detail += f"; {contents.strangers[0][0]} does not have a pinned SHA-256"
        checks.append(Check(name=CHECK, status="error", detail=detail, fix=_LIST_ADVICE))
    if contents.unreadable:
        detail = f"{contents.unreadable[0]} cannot be read ({len(contents.unreadable)} such in all)"
        checks.append(Check(name=CHECK, status="warning", detail=detail, fix="Copy links with their targets."))
    return checks


def _lacking(pin: Pin, contents: Contents) -> list[str]:
    return [name for name, facts in pin.files.items() if facts["sha256"] not in contents.by_hash]


def _intact_copy(pin: Pin, contents: Contents) -> Path | None:
    """Return a models folder that holds the model converted and undamaged."""
    return next(
        (other for other in contents.converted.get(pin.name, []) if manifest.state(pin, other) == "verified"), None
    )


def _problems(pin: Pin, contents: Contents) -> list[str]:
    """Say what is wrong with each file of a model, or nothing if the folder has all of it or no sign of it."""
    lacking = _lacking(pin, contents)
    copies = contents.converted.get(pin.name, [])
    if not lacking or _intact_copy(pin, contents):
        return []
    if copies:
        return [f"{pin.folder(copies[0])} does not match its {manifest.RECEIPT}"]

    # Models share files and names, such as tokenizer.json, so only what is this model's alone is a sign of it.
    every_file = [(name, facts) for other in manifest.pins().values() for name, facts in other.files.items()]
    hash_uses = Counter(facts["sha256"] for _, facts in every_file)
    name_uses = Counter(Path(name).name for name, _ in every_file)
    meant = any(hash_uses[facts["sha256"]] == 1 for name, facts in pin.files.items() if name not in lacking)
    problems = []
    for name in lacking:
        facts, base_name = pin.files[name], Path(name).name
        wrong = [path for path, size in contents.strangers if size == facts.get("size") and size > _TELLING_BYTES]
        wrong += [path for path, _ in contents.strangers if path.name == facts["sha256"]]
        namesakes = [path for path, _ in contents.strangers if path.name == base_name]
        if (wrong and hash_uses[facts["sha256"]] == 1) or (namesakes and name_uses[base_name] == 1):
            meant = True
        wrong += namesakes
        problems.append(f"{wrong[0]} does not have the SHA-256 of {name}" if wrong else f"{name} is missing")
    return problems if meant else []
