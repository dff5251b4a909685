"""Checking an installation without changing it, loading a model or using the network."""

import difflib
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from video_context.core import extras, processes, text
from video_context.core.errors import FREE_SPACE, NOT_WRITABLE, VideoContextError
from video_context.core.settings import VARIABLES, Settings, assignments, env_file, usable_cores
from video_context.media import ffmpeg
from video_context.models import choices, manifest
from video_context.models.needs import ModelNeed
from video_context.models.results import Check, Diagnosis, ModelStatus
from video_context.sources import cookies, javascript, ytdlp_upgrade
from video_context.store import annotations, database, job_queue, quota, videos
from video_context.store.database import Database
from video_context.store.notebook import Notebook

_PROGRAM_SECONDS = 1.5
_DATABASE_SECONDS = 0.8
_OLD_YTDLP_DAYS = 90
_FULL_BYTES = 50_000_000
_LOW_BYTES = 2_000_000_000
# What needs each library that FFmpeg can be built without.
_FFMPEG_LIBRARIES = {"libzimg": "HDR video", "libass": "burnt-in captions", "libx264": "burnt-in captions"}
_OLDEST_JAVASCRIPT = {"deno": (2, 3, 0), "node": (22, 0, 0), "bun": (1, 2, 11)}  # yt-dlp ignores older ones.

_Verdict = tuple[Literal["ok", "warning", "error"], str, str | None]


def examine(settings: Settings, needs: list[ModelNeed], more: Sequence[Check] = ()) -> Diagnosis:
    """Run every check. `more` holds the caller's own findings, which count toward the verdict."""
    examinations: dict[str, Callable[[Settings], _Verdict]] = {
        "platform": _platform,
        "settings": _settings,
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
    used = [(need, model) for need in needs for model in need.choose(with_library_model(settings))]
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda choice: _model(settings, *choice), used)
        checks = list(pool.map(lambda name: _run(name, examinations[name], settings), examinations))
        chosen = list(found)
    checks.append(_run("models", lambda _: _models(chosen, needs), settings))
    checks += more
    return Diagnosis(ok=all(check.status != "error" for check in checks), checks=checks, models=chosen)


def _run(name: str, examination: Callable[[Settings], _Verdict], settings: Settings) -> Check:
    try:
        status, detail, fix = examination(settings)
    except VideoContextError as error:
        return Check.from_error(name, error)
    except Exception as error:
        status, detail, fix = "error", f"{type(error).__name__}: {error}", "Reinstall video-context."
    return Check(name=name, status=status, detail=text.clean(detail), fix=fix)


def _platform(_: Settings) -> _Verdict:
    system = f"{platform.system()} {platform.machine()}, {usable_cores()} cores"
    return "ok", f"video-context {version('video-context')}, Python {platform.python_version()}, {system}", None


def _settings(settings: Settings) -> _Verdict:
    path = env_file()
    for kept in (path, settings.data_root, settings.models_dir):
        if kept.resolve().is_relative_to(settings.root.resolve()):
            return "warning", f"{kept} would be lost with the cache, {settings.root}", "Move one out of the other."
    assigned = assignments()
    values = " ".join(each.value.upper() for each in assigned)
    ignored = []
    for each in assigned:
        is_used_in_a_value = re.search(rf"[$%]{{?{re.escape(each.variable)}\b", values)
        if each.variable not in VARIABLES and not is_used_in_a_value:
            close = difflib.get_close_matches(each.variable, VARIABLES, n=1, cutoff=0.75)
            guess = f" (is it {close[0]}?)" if close else ""
            ignored.append(f"{each.variable} in {each.origin}{guess}")
    if ignored:
        return "warning", f"Ignored, as no setting: {'; '.join(ignored)}", "Use the names in .env.example."
    if path.exists():
        return "ok", f"From the environment and {path}", None
    for misnamed in (path.with_name(".env.txt"), path.with_name("env"), path.with_name(".env.example")):
        if misnamed.exists():
            return "warning", f"{misnamed} is ignored", "Rename it to .env."
    return "ok", f"From the environment; there is no {path}", None


def _output(*command: str) -> str:
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROGRAM_SECONDS, check=True, env=environment
    )
    return done.stdout.decode(errors="replace")


def _ffmpeg(settings: Settings) -> _Verdict:
    path = ffmpeg.executable(settings)
    fix = "Unset VCM_FFMPEG_BIN and VCM_TOOLCHAIN_MODE, or reinstall."
    output = ffmpeg.version_text(settings)
    if not output.startswith("ffmpeg version"):
        return "error", f"{path} does not run as FFmpeg", fix
    lacking = [f"{name}, for {use}" for name, use in _FFMPEG_LIBRARIES.items() if f"--enable-{name}" not in output]
    if lacking:
        return "warning", f"{path} was built without {'; '.join(lacking)}", fix
    return "ok", f"{output.splitlines()[0].partition(' Copyright')[0]}; PyAV {version('av')}", None


def _ytdlp(_: Settings) -> _Verdict:
    release = version("yt-dlp")
    age = (date.today() - date(*map(int, release.split(".")[:3]))).days
    detail = f"{release}, {age} days old"
    if age > _OLD_YTDLP_DAYS:
        return "warning", detail, ytdlp_upgrade.ytdlp_upgrade()
    return "ok", detail, None


def _javascript(settings: Settings) -> _Verdict:
    fix = "Unset VCM_TOOLCHAIN_MODE to use the bundled deno, or put a current deno or node on PATH."
    if runtime := javascript.find_runtime(settings):
        name, path = runtime
        with suppress(OSError, subprocess.SubprocessError):
            if release := re.search(r"(\d+)\.(\d+)\.(\d+)", _output(path, "--version")):
                if tuple(map(int, release.groups())) < _OLDEST_JAVASCRIPT[name]:
                    return "warning", f"{name} {release[0]} is too old for YouTube's challenges", fix
                return "ok", f"{name} {release[0]}", None
    return "warning", "No JavaScript runtime runs, and YouTube needs one", fix


def _cookies(settings: Settings) -> _Verdict:
    if not settings.cookies_file:
        return "ok", "None set; only restricted videos need them", None
    found = cookies.read(settings.cookies_file)
    current = sum(not cookie.expired for cookie in found)
    if not current:
        return "warning", f"Every cookie in {settings.cookies_file} has expired", cookies.ADVICE
    return "ok", f"{settings.cookies_file}: {current} of {len(found)} unexpired", None


def _folder(path: Path, fix: str) -> _Verdict:
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return "error", f"{nearest} is not a writable folder", fix
    free = shutil.disk_usage(nearest).free
    detail = f"{path}, {free / quota.GIGABYTE:.1f} GB free"
    if free < _LOW_BYTES:
        return ("error", detail, FREE_SPACE) if free < _FULL_BYTES else ("warning", detail, "Free some space.")
    return "ok", detail, None


def _database(settings: Settings) -> _Verdict:
    with closing(Database(settings.root, inspect_only=True)) as db:
        if not db.exists():
            return "ok", "Created on first use", None
        if not os.access(db.path, os.W_OK):
            return "error", f"{db.path} is read-only", NOT_WRITABLE
        verdict = "intact" if db.verify(_DATABASE_SECONDS) else "too large to check whole, and sound as far as checked"
        used, budget = (quota.gigabytes(size) for size in (videos.used_bytes(db), quota.budget(db)))
        return "ok", f"{videos.count(db)} videos, {used:.2f} of {budget:g} GB, {verdict}", None


def _notebook(settings: Settings) -> _Verdict:
    with (
        closing(Database(settings.root, inspect_only=True)) as db,
        closing(Notebook(settings.data_root, inspect_only=True, index=db)) as notebook,
    ):
        if not notebook.exists():
            return "ok", "Created with the first note, correction, collection or edit", None
        if not notebook.verify(_DATABASE_SECONDS):
            return "ok", f"{notebook.path}, sound as far as checked", None
        mended, ignored = annotations.invalid_rows(notebook)
        cited = {frame.sha256 for note in annotations.notes(notebook, None) for frame in note.frames}
        if lost := sum(not annotations.frame_path(notebook, sha256).is_file() for sha256 in cited):
            detail = f"{notebook.root / 'frames'} lacks {text.counted(lost, 'frame')} that notes cite"
            return "error", detail, "Restore the folder from a backup."
        if mended or ignored:
            detail = f"Stored without validation: {text.counted(mended, 'note')}, mended when read, and "
            detail += f"{text.counted(ignored, 'correction')}, ignored"
            return (
                "warning",
                detail,
                "Check the notes' times with `video-context notes`, and make the corrections again.",
            )
        return "ok", f"{notebook.path}, intact", None


def _jobs(settings: Settings) -> _Verdict:
    failed: list[job_queue.Job] = []
    orphaned: list[job_queue.Job] = []
    try:
        with closing(Database(settings.root, inspect_only=True)) as db:
            if db.exists() and db.needs_migration():
                return "ok", "Not checked until the index has been upgraded, which the next command does", None
            if db.exists():
                failed = job_queue.failed_lately(db)
                orphaned = [job for job in job_queue.running(db) if job.process and not processes.is_alive(job.process)]
    except VideoContextError:
        return "warning", "Not checked, since the database cannot be read", None
    if orphaned:
        return "warning", f"The worker of {orphaned[0].subject} has died", orphaned[0].retry_hint
    if failed and (error := failed[0].error):
        return "warning", f"{len(failed)} failed; the latest is {failed[0].subject}: {error.code}", error.detail
    return "ok", "None failed in the last day", None


def _gpu(_: Settings) -> _Verdict:
    cuda = choices.cuda_state()
    if cuda.problem:
        return "warning", cuda.problem, cuda.hint
    return "ok", "CUDA" if cuda.usable else "None; everything runs on the CPU", None


def _engines(settings: Settings) -> _Verdict:
    ocr = "easyocr" if settings.ocr_backend == "easyocr" else "rapidocr"
    embedder = "sentence-transformers" if settings.embed_backend == "sentence-transformers" else "onnxruntime"
    for extra in {ocr, embedder} & {"easyocr", "sentence-transformers"}:
        extras.require_torch_extra(extra.replace("-", "_"))
    unreadable = choices.ocr_model(settings.ocr_language) is None
    if unreadable and not (settings.ocr_backend != "rapidocr" and extras.is_installed("easyocr")):
        return "warning", f"Only easyocr reads '{settings.ocr_language}' on screen", extras.INSTALL_TORCH
    packages = dict.fromkeys(("faster-whisper", "ctranslate2", "onnxruntime", ocr, embedder))
    return "ok", f"Installed: {', '.join(f'{name} {version(name)}' for name in packages)}", None


def with_library_model(settings: Settings) -> Settings:
    """Return the settings with the embedding model that the library remembers, if they name none."""
    name = settings.embed_model
    with suppress(VideoContextError), closing(Database(settings.root, inspect_only=True)) as db:
        if not name and db.exists():
            name = db.setting("embed_model")
    return settings.model_copy(update={"embed_model": name})


def _model(settings: Settings, need: ModelNeed, model: manifest.Pin | str) -> ModelStatus:
    if isinstance(model, str):
        state: manifest.State = "invalid" if _is_no_model(need, model) else "custom_unverified"
        return ModelStatus(role=need.role, name=model, path=model, state=state)
    return ModelStatus(
        role=need.role,
        name=model.name,
        path=str(model.folder(settings.models_dir)),
        state=manifest.state(model, settings.models_dir),
    )


def _is_no_model(need: ModelNeed, location: str) -> bool:
    """Tell whether a model of the user's own is a path without the files that its engine starts from."""
    # sentence-transformers was put before any name without a slash, also before a Windows path that is not there.
    path = Path(location.removeprefix("sentence-transformers/"))
    if not path.is_absolute():
        return False
    return not any(os.access(path / name, os.R_OK) for name in need.entry_files)


def _models(chosen: list[ModelStatus], needs: list[ModelNeed]) -> _Verdict:
    def named(state: manifest.State) -> str:
        return ", ".join(model.name for model in chosen if model.state == state)

    for model in chosen:
        if model.state == "invalid" and model.name not in manifest.pins():
            setting = next(need.variable for need in needs if need.role == model.role)
            return "error", f"There is no model in {model.path}", f"Correct {setting}."
    if damaged := named("invalid"):
        return "error", f"Damaged: {damaged}", "Run `video-context setup`."
    if custom := named("custom_unverified"):
        return "warning", f"Not pinned, so not checked: {custom}", "`video-context setup --all` loads and runs each."
    if absent := named("not_cached"):
        return "ok", f"Fetched on first use: {absent}", "To work offline, run `video-context setup --all` first."
    return "ok", "All are here, with the right hashes", None
