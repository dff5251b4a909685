#!/usr/bin/env -S uv run --script
# /// script
# dependencies = ["piper-tts", "huggingface-hub", "imageio-ffmpeg", "pillow"]
# ///
"""Make demo.mp4: four slides and a synthetic voice, with no captions."""

import subprocess
import tempfile
import wave
from pathlib import Path

from huggingface_hub import hf_hub_download
from imageio_ffmpeg import get_ffmpeg_exe
from PIL import Image, ImageDraw, ImageFont
from piper import PiperVoice

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"  # trained on public-domain recordings
PAUSE_SECONDS = 1.2
SLIDES = [
    (
        ["Why the checkout went down", "A review of the March outage", "Payments team"],
        "Good morning. Today we look at why customers could not pay for forty minutes last month.",
    ),
    (
        [
            "What the logs showed",
            "09:14 first alert from the gateway",
            "Error E4012: certificate expired",
            "09:54 service restored",
        ],
        "The cause was simple. A certificate expired overnight, and nobody had been warned.",
    ),
    (
        ["The fix", "renewCertificate(days_left=30)", "Runs every night at 02:00", "Pages the engineer on call"],
        "We now renew everything automatically, a whole month before the deadline.",
    ),
    (
        ["Next steps", "Audit all 17 internal services", "Rehearse a failure each quarter"],
        "Next, we will practice failures on purpose, so that the real ones are boring. Thank you.",
    ),
]


def draw(lines: list[str], path: Path) -> None:
    image = Image.new("RGB", (1280, 720), "#f7f5f0")
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 1280, 170), fill="#16324f")
    pen.text((80, 52), lines[0], font=ImageFont.load_default(60), fill="white")
    for row, line in enumerate(lines[1:]):
        pen.text((80, 250 + 100 * row), line, font=ImageFont.load_default(44), fill="#1d2733")
    image.save(path)


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json"))
    voice, playlist = PiperVoice.load(model, config), []
    rate = voice.config.sample_rate
    with tempfile.TemporaryDirectory() as folder:
        with wave.open(f"{folder}/speech.wav", "wb") as sound:
            sound.setparams((1, 2, rate, 0, "NONE", ""))
            for number, (lines, said) in enumerate(SLIDES):
                pause = bytes(2 * round(rate * PAUSE_SECONDS / 2))
                samples = pause + pause.join(chunk.audio_int16_bytes for chunk in voice.synthesize(said)) + pause
                sound.writeframes(samples)
                draw(lines, Path(folder, f"{number}.png"))
                playlist.append(f"file {number}.png\nduration {len(samples) / 2 / rate}\n")
        Path(folder, "slides.txt").write_text("".join(playlist) + f"file {number}.png\n")
        command = "-v error -y -f concat -i slides.txt -i speech.wav -vf fps=10,format=yuv420p -crf 26 -g 50 -b:a 48k"
        tags = ["-shortest", "-movflags", "+faststart", "-metadata", "title=Why the checkout went down"]
        output = Path(__file__).resolve().with_name("demo.mp4")
        subprocess.run([get_ffmpeg_exe(), *command.split(), *tags, output], cwd=folder, check=True)


if __name__ == "__main__":
    main()
