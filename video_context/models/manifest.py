"""Pinned models: downloaded once for each user, and checked by SHA-256 whenever they load."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from video_context.core.errors import VideoContextError
from video_context.core.paths import sha256
from video_context.core.records import ModelProgress
from video_context.models import convert_ocr, convert_whisper, fetch

Role = Literal["asr", "ocr", "embedding"]
State = Literal["not_cached", "verified", "invalid", "custom_unverified"]
RECEIPT = "sha256.json"  # of the installed files, which conversion makes different from the pinned ones
_LOCK_POLL_SECONDS = 1  # between two reports of progress while another process installs the model
_CONVERSIONS = {
    "whisper_to_ctranslate2": convert_whisper.whisper_to_ctranslate2,
    "quantize_ocr_model": convert_ocr.quantize_ocr_model,
}


@dataclass(frozen=True)
class Pin:
    """One model at one revision, with the size and the hash of each of its files."""

    name: str
    role: Role
    repository: str
    revision: str
    licence: str
    files: dict[str, dict[str, Any]]
    package: str | None = None  # set where the files ship inside an installed package
    edition: str = ""  # of the conversion, so that a copy converted another way is not taken for this one
    conversion: str | None = None  # the function that rewrites the pinned files in place
    converted_files: list[str] = field(default_factory=list)  # what that leaves
    calibration: dict[str, float] = field(default_factory=dict)  # of an embedding model: what its cosines mean

    def folder(self, home: Path) -> Path:
        """Return the folder in which the model is installed, under the models folder `home`."""
        return home / f"{self.name}@{self.revision[:12]}{self.edition}"

    def url(self, name: str) -> str:
        """Return the address of one of its files: its own pinned URL, or else its place on the Hugging Face Hub."""
        from huggingface_hub import hf_hub_url

        return str(self.files[name].get("url") or hf_hub_url(self.repository, name, revision=self.revision))


@cache
def pins() -> dict[str, Pin]:
    """Return every pinned model, by name."""
    packed = Path(__file__).with_name("models.json")
    manifest = packed if packed.exists() else Path(__file__).parents[2] / "runtime" / "models.json"
    return {name: Pin(name, **entry) for name, entry in json.loads(manifest.read_bytes()).items()}


def state(pin: Pin, home: Path) -> State:
    """Return whether a model is absent, intact or damaged. This hashes all of its files."""
    folder = pin.folder(home)
    if not folder.exists():
        return "not_cached"
    try:
        intact = all(sha256(folder / name) == digest for name, digest in installed_hashes(pin, folder).items())
    except (OSError, ValueError, KeyError, TypeError):
        return "invalid"
    return "verified" if intact else "invalid"


def installed_hashes(pin: Pin, folder: Path) -> dict[str, str]:
    """Return each file that the model needs, with its hash. The receipt is believed only for converted files."""
    if not pin.conversion:
        return {Path(name).name: pinned["sha256"] for name, pinned in pin.files.items()}
    receipt = json.loads((folder / RECEIPT).read_bytes())
    return {name: receipt[name] for name in pin.converted_files or receipt}


def ensure(
    pin: Pin,
    home: Path,
    fetching: ModelProgress,
    at_hand: Mapping[str, Path] | None = None,
) -> Path:
    """Return the folder of a verified model, and install it first if need be.

    `at_hand` maps hashes to files that are copied rather than downloaded.
    """

    def fill(staging: Path) -> None:
        for name in pin.files:
            _obtain_file(pin, name, staging / Path(name).name, home, fetching, at_hand or {})
        if pin.conversion:
            _CONVERSIONS[pin.conversion](staging)
        (staging / RECEIPT).write_text(json.dumps({path.name: sha256(path) for path in staging.iterdir()}))

    _install(pin, home, fetching, fill)
    return pin.folder(home)


def copy_converted(pin: Pin, other_home: Path, home: Path, fetching: ModelProgress) -> None:
    """Install a model from another models folder, in which it has been converted already."""
    source = pin.folder(other_home)

    def fill(staging: Path) -> None:
        for name in (*installed_hashes(pin, source), RECEIPT):
            shutil.copyfile(source / Path(name).name, staging / Path(name).name)

    _install(pin, home, fetching, fill)


def _install(pin: Pin, home: Path, fetching: ModelProgress, fill: Callable[[Path], None]) -> None:
    """Unless the model is there, have `fill` write it to a staging folder, which then takes its place at once."""
    if state(pin, home) == "verified":
        return
    with _locked(pin, home, fetching):
        if state(pin, home) == "verified":
            return
        staging = home / f"{pin.name}.partial"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            fill(staging)
            shutil.rmtree(pin.folder(home), ignore_errors=True)
            staging.rename(pin.folder(home))
            fetch.remove_partial_files(pin.name, home)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _locked(pin: Pin, home: Path, fetching: ModelProgress) -> Iterator[None]:
    """Hold the model's lock. Waiting for it reports progress, so that the job can be cancelled meanwhile."""
    from filelock import FileLock

    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / f"{pin.name}.lock", timeout=_LOCK_POLL_SECONDS)
    while True:
        try:
            lock.acquire()
            break
        except TimeoutError:
            fetching(pin.name, 0)
    try:
        yield
    finally:
        lock.release()


def outdated(home: Path) -> list[Path]:
    """Return the folders of installed copies of known models at other revisions than this release's."""
    return [path for pin in pins().values() for path in home.glob(f"{pin.name}@*") if path != pin.folder(home)]


def _obtain_file(
    pin: Pin, name: str, target: Path, home: Path, fetching: ModelProgress, at_hand: Mapping[str, Path]
) -> None:
    """Write a pinned file to `target` and check its hash. It comes from a folder, a package or the network."""
    pinned = pin.files[name]
    digest = pinned["sha256"]
    if digest in at_hand:
        fetching(pin.name, 0)
        shutil.copyfile(at_hand[digest], target)
        if sha256(target) != digest:
            raise VideoContextError("BINARY_MISSING", f"{at_hand[digest]} changed while it was copied.", "Try again.")
    elif pin.package:
        shutil.copyfile(_packaged_file(pin.package, name), target)
        if sha256(target) != digest:
            raise VideoContextError(
                "BINARY_MISSING", f"{pin.package}'s {name} is damaged.", f"Reinstall {pin.package}."
            )
    else:
        remote = fetch.RemoteFile(
            model=pin.name,
            name=name,
            url=pin.url(name),
            sha256=digest,
            size=pinned.get("size"),
            repository=None if pinned.get("url") else pin.repository,
            revision=pin.revision,
        )
        fetch.download(remote, target, home, fetching)


def _packaged_file(package: str, name: str) -> Path:
    spec = find_spec(package)  # Locates the package without the cost of importing it.
    if not spec or not spec.origin:
        raise VideoContextError("BINARY_MISSING", f"{package} is not installed.", "Reinstall video-context.")
    return Path(spec.origin).parent / name
