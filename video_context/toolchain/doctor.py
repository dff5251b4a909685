"""Checking an installation without changing it, loading a model or using the network."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from video_context import text
from video_context.errors import DISK_FULL, NOT_WRITABLE, VideoContextError
from video_context.results import Check, Diagnosis, Model
from video_context.settings import Settings, usable_cores
from video_context.sources import cookies, refusals
from video_context.store import database, jobs, quota, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook
from video_context.toolchain import choices, models

_PROGRAM_SECONDS = 1.5
_DATABASE_SECONDS = 0.8
_OLD_YTDLP_DAYS = 90
_FULL_BYTES, _LOW_BYTES = 50_000_000, 2_000_000_000

Finding = tuple[Literal["ok", "warning", "error"], str, str | None]


def examine(settings: Settings) -> Diagnosis:
    examinations: dict[str, Callable[[Settings], Finding]] = {
        "platform": _platform,
        "ffmpeg": _ffmpeg,
        "yt-dlp": _ytdlp,
        "javascript": _javascript,
        "cookies": _cookies,
        "sqlite": lambda _: ("ok", database.extensions(), None),
        "cache folder": lambda settings: _folder(settings.root, NOT_WRITABLE),
        "data folder": lambda settings: _folder(settings.data_root, "Fix its permissions, or set VCM_DATA_DIR."),
        "models folder": lambda settings: _folder(settings.models_dir, "Fix its permissions, or set VCM_MODELS_DIR."),
        "database": _database,
        "notebook": _notebook,
        "jobs": _jobs,
        "gpu": _gpu,
        "engines": _engines,
    }
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda choice: _model(settings, *choice), _chosen(settings))
        checks = list(pool.map(lambda name: _run(name, examinations[name], settings), examinations))
        chosen = list(found)
    damaged = ", ".join(model.name for model in chosen if model.state == "invalid")
    absent = ", ".join(model.name for model in chosen if model.state == "not_cached")
    if damaged:
        checks.append(
            Check(name="models", status="error", detail=f"Damaged: {damaged}", fix="Run `video-context setup`.")
        )
    else:
        fix = "To work offline, run `video-context setup --all` first." if absent else None
        checks.append(
            Check(
                name="models",
                status="ok",
                detail=f"Fetched on first use: {absent}" if absent else "All are here",
                fix=fix,
            )
        )
    return Diagnosis(ok=all(check.status != "error" for check in checks), checks=checks, models=chosen)


def _run(name: str, examination: Callable[[Settings], Finding], settings: Settings) -> Check:
    try:
        status, detail, fix = examination(settings)
    except VideoContextError as error:
        problem, _, fix = error.detail.partition(". ")
        status, detail = "error", problem
    except Exception as error:
        status, detail, fix = "error", f"{type(error).__name__}: {error}", "Reinstall video-context."
    return Check(name=name, status=status, detail=text.clean(detail), fix=fix)


def _platform(_: Settings) -> Finding:
    system = f"{platform.system()} {platform.machine()}, {usable_cores()} cores"
    return "ok", f"video-context {version('video-context')}, Python {platform.python_version()}, {system}", None


def _first_line(*command: str) -> str:
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROGRAM_SECONDS, check=True, env=environment
    )
    return done.stdout.decode(errors="replace").partition("\n")[0]


def _ffmpeg(settings: Settings) -> Finding:
    path = choices.ffmpeg(settings)
    with suppress(OSError, subprocess.SubprocessError):
        if (line := _first_line(path, "-version")).startswith("ffmpeg version"):
            return "ok", f"{line.partition(' Copyright')[0]}; PyAV {version('av')}", None
    return "error", f"{path} does not run as FFmpeg", "Unset VCM_FFMPEG_BIN and VCM_TOOLCHAIN_MODE, or reinstall."


def _ytdlp(_: Settings) -> Finding:
    release = version("yt-dlp")
    age = (date.today() - date(*map(int, release.split(".")[:3]))).days
    old = age > _OLD_YTDLP_DAYS
    return "warning" if old else "ok", f"{release}, {age} days old", refusals.UPGRADE if old else None


def _javascript(settings: Settings) -> Finding:
    if runtime := choices.javascript_runtime(settings):
        with suppress(OSError, subprocess.SubprocessError):
            return "ok", f"{runtime[0]} {_first_line(runtime[1], '--version').removeprefix('deno ')}", None
    return "warning", "No JavaScript runtime runs, and YouTube needs one", refusals.UPGRADE


def _cookies(settings: Settings) -> Finding:
    usable = cookies.private_copy(settings.cookies_file)
    return (
        "ok",
        f"{settings.cookies_file} is readable" if usable else "None set; only restricted videos need them",
        None,
    )


def _folder(path: Path, fix: str) -> Finding:
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return "error", f"{nearest} is not a writable folder", fix
    free = shutil.disk_usage(nearest).free
    detail = f"{path}, {free / quota.GIGABYTE:.1f} GB free"
    if free < _LOW_BYTES:
        return ("error", detail, DISK_FULL) if free < _FULL_BYTES else ("warning", detail, "Free some space.")
    return "ok", detail, None


def _database(settings: Settings) -> Finding:
    with closing(Database(settings.root, inspect_only=True)) as db:
        if not db.exists():
            return "ok", "Created on first use", None
        if not os.access(db.path, os.W_OK):
            return "error", f"{db.path} is read-only", NOT_WRITABLE
        verdict = "intact" if db.verify(_DATABASE_SECONDS) else "too large to check whole, and sound as far as checked"
        used, budget = (quota.gigabytes(size) for size in (videos.used_bytes(db), quota.budget(db)))
        return "ok", f"{videos.count(db)} videos, {used:.2f} of {budget:g} GB, {verdict}", None


def _notebook(settings: Settings) -> Finding:
    with closing(Notebook(settings.data_root, inspect_only=True)) as book:
        if not book.exists():
            return "ok", "Created with the first note, correction or edit", None
        return "ok", f"{book.path}, {'intact' if book.verify(_DATABASE_SECONDS) else 'sound as far as checked'}", None


def _jobs(settings: Settings) -> Finding:
    failed, orphaned = [], []
    with suppress(VideoContextError), closing(Database(settings.root, inspect_only=True)) as db:
        if db.exists():
            failed = jobs.failed(db)
            orphaned = [job for job in jobs.running(db) if not _is_alive(job.process)]
    if orphaned:
        return "warning", f"The worker of {orphaned[0].subject} has died", "Ingest that video again to resume."
    if failed:
        return (
            "warning",
            f"{len(failed)} failed; the latest is {failed[0].subject}: {failed[0].error_code}",
            failed[0].error_detail,
        )
    return "ok", "None failed in the last day", None


def _is_alive(process: int | None) -> bool:
    try:
        if process and sys.platform != "win32":  # where signal 0 would end it
            os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _gpu(_: Settings) -> Finding:
    usable, problem = choices.cuda_state()
    if problem:
        detail, _dot, fix = problem.partition(". ")
        return "warning", detail, fix
    return "ok", "CUDA" if usable else "None; everything runs on the CPU", None


def _engines(settings: Settings) -> Finding:
    ocr = "easyocr" if settings.ocr_backend == "easyocr" else "rapidocr"
    embedder = "sentence-transformers" if settings.embed_backend == "sentence-transformers" else "onnxruntime"
    for extra in {ocr, embedder} & {"easyocr", "sentence-transformers"}:
        choices.require_extra(extra.replace("-", "_"))
    return "ok", ", ".join(f"{name} {version(name)}" for name in ("faster-whisper", ocr, embedder)), None


Role = Literal["asr", "ocr", "embedding"]


def _chosen(settings: Settings) -> list[tuple[Role, models.Pin | str]]:
    embed_name = settings.embed_model
    with suppress(VideoContextError), closing(Database(settings.root, inspect_only=True)) as db:
        embed_name = embed_name or (db.setting("embed_model") if db.exists() else None)
    default = models.pins()[choices.DEFAULT_OCR_MODEL]
    reader = "easyocr" if settings.ocr_backend == "easyocr" else choices.ocr_model(settings.ocr_language) or default
    speech = choices.asr_model(settings, choices.cuda_state()[0])
    return [("asr", speech), ("ocr", reader), ("embedding", choices.embed_model(embed_name))]


def _model(settings: Settings, role: Role, model: models.Pin | str) -> Model:
    if isinstance(model, str):
        return Model(role=role, name=model, path=model, state="custom_unverified")
    return Model(
        role=role,
        name=model.name,
        path=str(model.folder(settings.models_dir)),
        state=models.state(model, settings.models_dir),
    )
