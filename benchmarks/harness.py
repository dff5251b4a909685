"""Servers on empty libraries, timing, and tables."""

import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from testkit.client import over_stdio

OURS, PEER = "video-context", "npm peer"
_PEER_MODEL, _PEER_REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
# The peer reads no caption files, so a stand-in for its Whisper hands them over.
_STAND_IN = '#!/bin/sh\nfor word; do [ "$before" = -of ] && cp "{captions}" "$word.vtt"; before=$word; done\nexit 0\n'


class Setting(NamedTuple):
    data: Path | None
    lectures: list[Path]
    peer: list[str] | None
    work: Path

    @property
    def tools(self):
        return [OURS, PEER] if self.peer else [OURS]


class Server:
    def __init__(self, call, folder):
        self.call, self.folder = call, folder

    def ingest(self, media, captions=None, **options):
        """The video's id, and the seconds until it is done."""
        media = Path(shutil.copy(media, self.folder))
        if captions:
            shutil.copy(captions, media.with_suffix(".vtt"))
            shutil.copy(captions, self.folder / "stand-in.vtt")
        began = time.perf_counter()
        video = self.call("ingest_video", url_or_path=str(media), whisper_fallback=True, **options)["video_id"]
        while (state := self.call("get_ingest_status", video_id=video))["stage"] not in ("done", "error"):
            time.sleep(0.05)
        assert state["stage"] == "done", state
        return video, time.perf_counter() - began


@contextmanager
def serving(tool, setting, **environment):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        environment = {"VCM_CACHE_DIR": folder / "cache", "VCM_DATA_DIR": folder / "data"} | environment
        session = (
            over_stdio(**environment) if tool == OURS else over_stdio(setting.peer, **environment, **_for_peer(folder))
        )
        with session as call:
            yield Server(call, folder)


def _for_peer(folder):
    from huggingface_hub import snapshot_download

    home = folder / "cache" / "transformers" / _PEER_MODEL
    snapshot_download(_PEER_MODEL, allow_patterns=["*.json", "onnx/model_quantized.onnx"], local_dir=home)
    shutil.copytree(home, home / _PEER_REVISION)
    script = folder / "stand-in"
    script.write_text(_STAND_IN.format(captions=folder / "stand-in.vtt"))
    script.chmod(0o755)
    whisper = {"VCM_ASR_BACKEND": "native", "VCM_WHISPER_BIN": script, "VCM_WHISPER_MODEL": script}
    return whisper | {"VCM_TOOLCHAIN_MODE": "system", "OMP_THREAD_LIMIT": 1, "ORT_DISABLE_TELEMETRY": 1}


def timed(action, *arguments, **options):
    began = time.perf_counter()
    return action(*arguments, **options), time.perf_counter() - began


def milliseconds(seconds, quantile=0.5):
    return f"{1000 * statistics.quantiles(seconds, n=100)[round(100 * quantile) - 1]:.0f} ms"


def peak_megabytes(process):
    """Linux keeps the peak; elsewhere the present size has to do."""
    status = Path(f"/proc/{process.pid}/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1000
    return process.memory_info().rss / 1e6


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
