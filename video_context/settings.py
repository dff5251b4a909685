"""Settings: from the environment, then from a .env in the user's config folder."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from video_context.errors import VideoContextError

NAME = "video-context"
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="VCM_", env_ignore_empty=True, env_file_encoding="utf-8-sig", extra="ignore", populate_by_name=True
    )

    cache_dir: Location = Field(default_factory=platformdirs.user_cache_path)
    data_dir: Location = Field(default_factory=platformdirs.user_data_path)
    models_dir: Location = Field(default_factory=lambda: platformdirs.user_data_path(f"{NAME}-models", False))
    max_cache_gb: float | None = Field(None, gt=0, allow_inf_nan=False)
    max_video_height: int = Field(720, ge=144)
    asr_backend: Literal["auto", "faster-whisper"] = "auto"
    asr_model: str = "auto"
    ocr_backend: Literal["auto", "rapidocr", "easyocr"] = "auto"
    ocr_language: str | None = None
    embed_backend: Literal["auto", "onnx", "sentence-transformers"] = "auto"
    embed_model: str | None = None
    toolchain_mode: Literal["managed", "system"] = "managed"
    ffmpeg_bin: str | None = None
    allow_private_urls: bool = False
    stall_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    cookies_file: Location | None = Field(None, validation_alias="YTDLP_COOKIES_FILE")

    @property
    def root(self) -> Path:
        """The one folder in VCM_CACHE_DIR that the program touches."""
        return self.cache_dir / NAME

    @property
    def data_root(self) -> Path:
        """Under another name than the cache's, in case both variables name one folder."""
        return self.data_dir / f"{NAME}-data"


def load(**overrides: Any) -> Settings:
    if unknown := overrides.keys() - Settings.model_fields.keys():
        raise VideoContextError("INVALID_ARGUMENT", f"Unknown setting: {', '.join(sorted(unknown))}.")
    try:
        return Settings(_env_file=platformdirs.user_config_path(NAME, False) / ".env", **overrides)
    except ValidationError as error:
        problems = "; ".join(f"VCM_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise VideoContextError("INVALID_ARGUMENT", f"{problems}. Correct or unset it.") from None


def usable_cores() -> int:
    """The cores that this process really has, under an affinity mask or a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    return cores
