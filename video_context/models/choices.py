"""Which engine and model the settings mean. Imports no model runtime, so that doctor can ask too."""

import ctypes
import sys
from functools import cache
from pathlib import Path

from video_context.core.settings import Settings, usable_cores
from video_context.models.manifest import Pin, Role, pins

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


@cache
def cuda_state() -> tuple[bool, str | None]:
    """Whether Whisper can run on CUDA, and what is missing where there is a GPU and it cannot."""
    driver, blas = ("nvcuda.dll", "cublas64_12.dll") if sys.platform == "win32" else ("libcuda.so.1", "libcublas.so.12")
    try:
        cuda, devices = ctypes.CDLL(driver), ctypes.c_int()
        if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(devices)) or not devices.value:
            return False, None
    except OSError:
        return False, None
    try:
        # By default Python leaves PATH out of the search on Windows. CTranslate2 does not, and the Toolkit is there.
        ctypes.CDLL(blas, winmode=0)
    except OSError:
        return False, f"There is a GPU, but {blas} is missing, so Whisper runs on the CPU. Install CUDA 12's cuBLAS."
    return True, None


def asr_model(settings: Settings, cuda: bool) -> Pin | str:
    """A pinned Whisper, or the CTranslate2 folder or repository that the user named."""
    name = settings.asr_model
    if name.lower() == "auto":
        name = "large-v3-turbo" if cuda else "small" if usable_cores() >= 4 else "base"
    return pins().get("whisper-" + name.lower().removeprefix("openai/").removeprefix("whisper-"), name)


def embed_model(name: str | None) -> Pin | str:
    default = pins()[DEFAULT_EMBED_MODEL]
    aliases = (default.name, default.repository, f"sentence-transformers/{default.name}")
    if name is None or name in aliases:
        return default
    folder = Path(name).expanduser()
    return str(folder.absolute()) if folder.is_dir() else name if "/" in name else f"sentence-transformers/{name}"


def embed_identity(name: str | None) -> str:
    """What stored vectors are labelled with. Vectors under different labels never meet."""
    model = embed_model(name)
    return model if isinstance(model, str) else f"{model.name}@{model.revision[:12]}"


def ocr_model(language: str | None) -> Pin | None:
    """The RapidOCR recognition model for a language, or None where it has none."""
    for script, languages in _OCR_SCRIPTS.items():
        if language in languages.split():
            return pins()[f"PP-OCRv5-{script}"] if script else None
    return pins()[DEFAULT_OCR_MODEL]


def models_in_use(settings: Settings, embed_name: str | None) -> list[tuple[Role, Pin | str]]:
    """Return the models that the settings call for on this machine."""
    readers: list[Pin | str] = [pins()[DEFAULT_OCR_MODEL]]  # Its detector serves every script.
    if settings.ocr_backend == "easyocr":
        readers = ["easyocr"]
    elif (recognizer := ocr_model(settings.ocr_language)) and recognizer not in readers:
        readers.append(recognizer)
    used: list[tuple[Role, Pin | str]] = [("asr", asr_model(settings, cuda_state()[0]))]
    used += [("ocr", reader) for reader in readers]
    used.append(("embedding", embed_model(embed_name)))
    return used
