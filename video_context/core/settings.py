"""Settings: from the environment, then from a .env in the user's config folder."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, NamedTuple

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from video_context.core import text
from video_context.core.errors import VideoContextError

NAME = "video-context"
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]

_PATHS = ("cache_dir", "data_dir", "models_dir", "cookies_file")
_NAMES_OR_PATHS = ("asr_model", "embed_model", "ffmpeg_bin")
# The npm package's names for its own runtimes, which the configs of its users still hold.
_NPM_BACKENDS = {"asr_backend": ("native", "transformers"), "ocr_backend": ("native", "wasm")}
_VARIABLE = re.compile(
    r"""\$(?P<bare>[A-Za-z_]\w*)
    | \$\{(?P<braced>[^}]*?)(?::-(?P<default>[^}]*))?\}
    | %(?P<windows>[A-Za-z_][\w()]+)%
    | \$\(.*?\)  # A command, which is never run.
    """,
    re.VERBOSE,
)


class Settings(BaseModel):
    """Every setting, validated. docs/settings.md describes each."""

    model_config = ConfigDict(populate_by_name=True, validate_default=True)

    cache_dir: Location = Field(default_factory=platformdirs.user_cache_path)
    data_dir: Location = Field(default_factory=platformdirs.user_data_path)
    models_dir: Location = Field(default_factory=lambda: platformdirs.user_data_path(f"{NAME}-models", False))
    max_cache_gb: float | None = Field(None, gt=0, allow_inf_nan=False)
    max_video_height: int = Field(720, ge=144)
    # Nothing reads this, since there is one speech engine. It is here so that a wrong value is still reported.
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

    @field_validator("asr_backend", "ocr_backend", "embed_backend", "toolchain_mode", mode="before")
    @classmethod
    def _normalize_choice(cls, value: Any, info: ValidationInfo) -> Any:
        choice = str(value).lower()
        return "auto" if choice in _NPM_BACKENDS.get(info.field_name or "", ()) else choice

    @field_validator("ocr_language")
    @classmethod
    def _normalize_language(cls, value: str | None) -> str | None:
        if not value or value.lower() == "auto":
            return None
        if value.startswith("und-"):  # A script with no language, such as und-Cyrl.
            return value
        if code := text.language_code(value):
            return code
        raise ValueError("give a language code such as ko or ru")

    @property
    def root(self) -> Path:
        """The one folder in VCM_CACHE_DIR that the program touches."""
        return self.cache_dir / NAME

    @property
    def data_root(self) -> Path:
        """The one folder in VCM_DATA_DIR that the program touches."""
        # Its name differs from the cache's, in case both variables name one folder.
        return self.data_dir / f"{NAME}-data"


# The name of each setting's variable, and the field that it sets.
VARIABLES = {
    str(field.validation_alias or f"VCM_{name.upper()}"): name for name, field in Settings.model_fields.items()
}


class Assignment(NamedTuple):
    """A value that was given to a variable, and where that was done."""

    variable: str
    value: str
    origin: str  # where it was made, for messages
    folder: Path  # in which a relative path starts


def env_file() -> Path:
    """Return where the .env belongs. On Windows that is the roaming folder, since the local one holds the cache."""
    return platformdirs.user_config_path(NAME, appauthor=False, roaming=True) / ".env"


def assignments() -> list[Assignment]:
    """Return what the .env and then the environment assign, so that the last assignment of a variable wins."""
    path = env_file()
    misplaced = platformdirs.user_config_path(NAME, appauthor=False) / ".env"
    if misplaced != path and os.path.lexists(misplaced):
        raise VideoContextError(
            "INVALID_ARGUMENT",
            f"{misplaced} lies in the cache folder, and would be lost with it.",
            f"Move it to {path}.",
        )
    found = []
    if os.path.lexists(path):
        from video_context.core import envfile

        for entry in envfile.read(path):
            found.append(Assignment(entry.name, entry.value.strip(), f"line {entry.line} of {path}", path.parent))
    for name, value in os.environ.items():
        if name.upper().startswith(("VCM_", "YTDLP_COOKIE")):
            found.append(Assignment(name.upper(), value.strip(), "the environment", Path()))
    return [assignment for assignment in found if assignment.value]


def load(**overrides: Any) -> Settings:
    """Return the settings. An argument wins over the environment, and that over the .env.

    Raise INVALID_ARGUMENT, naming the variable and where it was set, if a value cannot be used.
    """
    if unknown := overrides.keys() - Settings.model_fields.keys():
        problem = f"Unknown setting: {', '.join(sorted(unknown))}."
        raise VideoContextError("INVALID_ARGUMENT", problem, f"The settings are {', '.join(Settings.model_fields)}.")
    assigned = assignments()
    chosen = {VARIABLES[each.variable]: each for each in assigned if each.variable in VARIABLES}
    for variable, field in VARIABLES.items():
        if field in overrides:
            chosen[field] = Assignment(variable, str(overrides[field]), "the arguments of Library", Path())

    values = dict(overrides)
    # A value may use the variables that the .env defines, and $HOME has a meaning on Windows too.
    variables = {"HOME": os.path.expanduser("~")}  # noqa: PTH111 (Path.home raises where there is no home)
    variables |= {each.variable: each.value for each in assigned} | dict(os.environ)
    for field, assignment in chosen.items():
        if field in overrides and not isinstance(overrides[field], str):
            continue
        try:
            values[field] = _interpret(field, assignment, variables)
        except (ValueError, RuntimeError) as error:  # pathlib raises the second for the ~ of an unknown user.
            raise _invalid_settings([(assignment, str(error))]) from None
    try:
        return Settings(**values)
    except ValidationError as error:
        problems = [(chosen[str(each["loc"][0])], each["msg"].removeprefix("Value error, ")) for each in error.errors()]
        raise _invalid_settings(problems) from None


def _invalid_settings(problems: list[tuple[Assignment, str]]) -> VideoContextError:
    listed = "; ".join(f"{each.variable} in {each.origin}: {problem.rstrip('.')}" for each, problem in problems)
    return VideoContextError("INVALID_ARGUMENT", text.clean(f"{listed}."), "Correct or unset it.")


def _interpret(field: str, assignment: Assignment, variables: Mapping[str, str]) -> str:
    """Expand a value's variables, and make a path absolute, since workers run in another folder."""
    value = _expand(assignment.value, _without(assignment.variable, variables))
    if not _is_path(field, value, assignment.folder):
        return value
    if re.search(r"[\x00-\x1f]|^[\"'“”‘’]", value):
        raise ValueError("the path starts with a quotation mark or holds a control character")
    try:
        os.fsencode(value)
    except UnicodeEncodeError:
        raise ValueError("the path has letters that this locale cannot encode; use a UTF-8 locale") from None
    if os.name != "nt" and PureWindowsPath(value).drive and not value.startswith("/"):
        raise ValueError(f"{value} is a Windows path, and this is not Windows")
    return str((assignment.folder / Path(value).expanduser()).absolute())


def _is_path(field: str, value: str, folder: Path) -> bool:
    """Tell whether a setting's value is a path, rather than a choice or the name of a model or a program."""
    if field not in _NAMES_OR_PATHS:
        return field in _PATHS
    if value.startswith((".", "~")):
        return True
    # Both "models/mine" and "openai/whisper-base" have a slash, but only a path is on the disk.
    return Path(value).name != value and os.path.lexists(folder / value)


def _expand(value: str, variables: Mapping[str, str]) -> str:
    """Replace $NAME, ${NAME}, ${NAME:-default} and %NAME%. No shell has seen a .env or an MCP client's config."""
    if Path(value).is_absolute() and os.path.lexists(value):
        return value  # A folder that is there is meant as it is written, even with a $ or a % in its name.

    def replacement(match: re.Match[str]) -> str:
        name = match["bare"] or match["braced"] or match["windows"] or ""
        found = variables.get(name) or variables.get(name.upper()) or match["default"]
        if not found:
            raise ValueError(f"{match[0]} has no value here")
        return _expand(found, _without(name, variables))

    return _VARIABLE.sub(replacement, value)


def _without(name: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without that one, whose expansion inside itself would never end."""
    return {other: value for other, value in variables.items() if other.upper() != name.upper()}


def usable_cores() -> int:
    """Return the number of cores that this process can use, under an affinity mask or a container's quota."""
    cores = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    return cores
