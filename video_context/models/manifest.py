"""The pinned models, and whether an installed copy of one is intact."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from video_context.core.paths import sha256

State = Literal["not_cached", "verified", "invalid", "custom_unverified"]
RECEIPT = "sha256.json"  # of the installed files, which conversion makes different from the pinned ones


@dataclass(frozen=True)
class Pin:
    """One model at one revision, with the size and the hash of each of its files."""

    name: str
    role: str  # as a stage's ModelNeed names it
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
    except OSError, ValueError, KeyError, TypeError:
        return "invalid"
    return "verified" if intact else "invalid"


def installed_hashes(pin: Pin, folder: Path) -> dict[str, str]:
    """Return each file that the model needs, with its hash. The receipt is believed only for converted files."""
    if not pin.conversion:
        return {Path(name).name: pinned["sha256"] for name, pinned in pin.files.items()}
    receipt = json.loads((folder / RECEIPT).read_bytes())
    return {name: receipt[name] for name in pin.converted_files or receipt}
