"""Which engine and model the settings mean. Imports no model runtime, so that doctor can ask too."""

import ctypes
import logging
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from video_context.core.settings import Settings, usable_cores
from video_context.models.manifest import Pin, pins

logger = logging.getLogger(__name__)

DEFAULT_EMBED_MODEL = "all-MiniLM-L6-v2"
DEFAULT_OCR_MODEL = "PP-OCRv6-small"

# Languages that the default OCR model cannot read, by the recognition model that can. None: only easyocr can.
_OCR_SCRIPTS: dict[str | None, str] = {
    "korean": "ko",
    "eslav": "ru uk be",
    "cyrillic": "bg sr mk kk ky mn tg tt ba und-Cyrl",
    "arabic": "ar fa ur ps ug sd und-Arab",
    "th": "th",
    "devanagari": "hi mr ne sa und-Deva",
    "ta": "ta",
    "te": "te",
    None: "vi he yi bn as kn ml gu pa si my km lo ka hy am bo",
}


@dataclass(frozen=True)
class WhisperChoiceParameters:
    """Which Whisper `auto` means on a machine."""

    with_gpu: str = "large-v3-turbo"
    with_many_cores: str = "small"
    with_few_cores: str = "base"
    many_cores: int = 4  # With fewer, the larger model takes too long.


WHISPER_CHOICE = WhisperChoiceParameters()


class CudaState(NamedTuple):
    """Whether Whisper can run on CUDA. Where there is a GPU that it cannot use, `problem` and `hint` say why."""

    usable: bool
    problem: str | None = None
    hint: str | None = None


@cache
def cuda_state() -> CudaState:
    """Look for a GPU and for the cuBLAS that CTranslate2 needs, without importing that."""
    driver = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    blas = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"
    devices = ctypes.c_int()
    try:
        cuda = ctypes.CDLL(driver)
        # The driver's functions return 0 when they succeed.
        if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(devices)) or not devices.value:
            return CudaState(False)
    except OSError:
        return CudaState(False)
    try:
        # By default Python leaves PATH out of the search on Windows. CTranslate2 does not, and the Toolkit is there.
        ctypes.CDLL(blas, winmode=0)
    except OSError:
        return CudaState(
            False, f"There is a GPU, but {blas} is missing, so Whisper runs on the CPU", "Install CUDA 12's cuBLAS."
        )
    return CudaState(True)


def asr_model(settings: Settings, cuda: bool) -> Pin | str:
    """Return a pinned Whisper, or the CTranslate2 folder or repository that the user named."""
    name = settings.asr_model
    if name.lower() == "auto":
        name = _whisper_for_this_machine(cuda)
    return pins().get("whisper-" + name.lower().removeprefix("openai/").removeprefix("whisper-"), name)


def _whisper_for_this_machine(cuda: bool) -> str:
    cores = usable_cores()
    if cuda:
        name = WHISPER_CHOICE.with_gpu
    elif cores >= WHISPER_CHOICE.many_cores:
        name = WHISPER_CHOICE.with_many_cores
    else:
        name = WHISPER_CHOICE.with_few_cores
    logger.debug("Whisper %s is chosen for %d cores %s CUDA.", name, cores, "with" if cuda else "without")
    return name


def embed_model(name: str | None) -> Pin | str:
    """Return the pinned embedding model, or the folder or repository that another name means."""
    default = pins()[DEFAULT_EMBED_MODEL]
    aliases = (default.name, default.repository, f"sentence-transformers/{default.name}")
    if name is None or name in aliases:
        return default
    folder = Path(name).expanduser()
    if folder.is_dir():
        return str(folder.absolute())
    return name if "/" in name else f"sentence-transformers/{name}"


def embed_identity(name: str | None) -> str:
    """Return the label that a model's stored vectors carry. Vectors with different labels are never compared."""
    model = embed_model(name)
    return model if isinstance(model, str) else f"{model.name}@{model.revision[:12]}"


def ocr_model(language: str | None) -> Pin | None:
    """Return the RapidOCR recognition model for a language, or None where it has none."""
    for script, languages in _OCR_SCRIPTS.items():
        if language in languages.split():
            return pins()[f"PP-OCRv5-{script}"] if script else None
    return pins()[DEFAULT_OCR_MODEL]
