"""The command that upgrades yt-dlp, which depends on how the program was installed."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

_YTDLP = "yt-dlp[default,deno]"


def ytdlp_upgrade() -> str:
    """Return a sentence that says how to upgrade yt-dlp so that the next start does not undo it."""
    environment = Path(sys.prefix)
    if (environment / "uv-receipt.toml").exists():
        return _advise_running("uv", "tool", "upgrade", environment.name)
    if (environment / "pipx_metadata.json").exists():
        return _advise_running("pipx", "runpip", environment.name, "install", "--upgrade", _YTDLP)
    if environment.parent.name.startswith("archive-v"):  # uvx keeps its environments in uv's cache.
        return "Start video-context once with `--refresh-package yt-dlp` after `uvx`."
    if project := _uv_project(environment):
        # `uv run` restores the versions in uv.lock, so that has to change too. --inexact keeps the extras.
        return _advise_running("uv", "sync", "--project", str(project), "--inexact", "--upgrade-package", "yt-dlp")
    if find_spec("pip"):
        return _advise_running(sys.executable, "-m", "pip", "install", "--upgrade", _YTDLP)
    return _advise_running("uv", "pip", "install", "--python", sys.executable, "--upgrade-package", "yt-dlp", _YTDLP)


def _uv_project(environment: Path) -> Path | None:
    """Return the project whose lock file governs this environment, if there is one."""
    if os.environ.get("UV_PROJECT_ENVIRONMENT"):
        project = Path(__file__).parents[2]
    elif environment.name == ".venv":
        project = environment.parent
    else:
        return None
    return project if (project / "uv.lock").exists() else None


def _advise_running(*words: str) -> str:
    command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    return f"Run `{command}`."
