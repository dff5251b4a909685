"""How a stage declares the models that it needs, for `setup` and `doctor`."""

from collections.abc import Callable
from dataclasses import dataclass

from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.models.manifest import Pin
from video_context.models.results import Check


@dataclass(frozen=True)
class ModelNeed:
    """One role that a model fills, such as speech recognition."""

    role: str  # as in the manifest
    # Returns the pinned models that the settings call for on this machine, or the name of one of the user's own.
    choose: Callable[[Settings], list[Pin | str]]
    # Loads and runs them, and returns what there is to warn of. The flag says that nothing else may be downloaded.
    try_out: Callable[[Settings, ModelProgress, bool], list[Check]]
    variable: str | None = None  # the setting that can name a model of the user's own
    entry_files: tuple[str, ...] = ()  # A folder of the user's own holds a model if it has one of these.
    large: bool = False  # `setup` fetches it only with --all.
