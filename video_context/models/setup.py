"""Fetching models ahead of their first use, and proving that each one loads and runs."""

import shutil
from pathlib import Path

from video_context.core.errors import VideoContextError, failing_as
from video_context.core.records import ModelProgress
from video_context.core.settings import Settings
from video_context.models import installer, manifest, offline
from video_context.models.needs import ModelNeed
from video_context.models.results import Check


def install(
    settings: Settings,
    needs: list[ModelNeed],
    everything: bool,
    update: bool,
    folder: Path | None,
    fetching: ModelProgress,
) -> list[Check]:
    """Install and run the models that the settings call for, and return what there is to say about that.

    A large model is fetched only with `everything`, or to replace a copy that is there. With a `folder`, a model
    that cannot be downloaded is reported rather than raised, beside what the folder gave.
    """
    home = settings.models_dir
    contents = offline.scan(folder, home, fetching) if folder else None
    with failing_as("CACHE_WRITE_FAILED", OSError):
        taken = offline.install_complete(contents, home, fetching) if contents else []

    checks = []
    for need in needs:
        pins = [model for model in need.choose(settings) if isinstance(model, manifest.Pin)]
        has_a_copy = any(any(home.glob(f"{pin.name}@*")) for pin in pins)
        if need.large and not everything and not has_a_copy:
            if contents:
                checks += [_is_absent(need, pin, home) for pin in pins]
            continue
        try:
            with failing_as("CACHE_WRITE_FAILED", OSError):
                for pin in pins:
                    installer.ensure(pin, home, fetching, local_files=contents.by_hash if contents else None)
            checks += need.try_out(settings, fetching, contents is not None)
        except VideoContextError as error:
            if not contents:
                raise
            checks.append(Check.from_error(need.role, error))

    if update:
        for outdated in installer.outdated(home):
            if not folder or not _overlap(outdated, folder):
                shutil.rmtree(outdated)
    if contents:
        return taken + offline.report_problems(contents, home, taken) + checks
    return checks


def _overlap(first: Path, second: Path) -> bool:
    return first.resolve().is_relative_to(second.resolve()) or second.resolve().is_relative_to(first.resolve())


def _is_absent(need: ModelNeed, pin: manifest.Pin, home: Path) -> Check:
    """Warn of a model that the folder lacks. The choice depends on the machine, so another may do."""
    others = [each.name for each in manifest.pins().values() if each.role == need.role and each.folder(home).exists()]
    fix = "Bring its files too."
    if others and need.variable:
        fix = f"Set {need.variable}={others[-1]}, or bring its files."
    detail = f"This machine needs {pin.name} for some videos, and it is not installed"
    return Check(name=need.role, status="warning", detail=detail, fix=fix)
