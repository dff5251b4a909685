"""Clips and edits for tests. In a numbered clip each frame carries its number, and each second a flash and a beep."""

import json
from fractions import Fraction

import numpy as np

from testkit import making
from video_context.core.records import MediaFormat
from video_context.edit import edit_log
from video_context.edit.timeline import EditSource

BITS = 16


def numbered(path, seconds, fps, size=(128, 72), sample_rate=44100, options="", sound="aac"):
    """Write a numbered clip, and return its path."""
    fps = Fraction(fps)

    def picture_at(time):
        number = round(time * fps)
        picture = np.full((size[1], size[0], 3), 235 if number == round(round(time) * fps) else 60, np.uint8)
        picture[size[1] // 2 :] = np.repeat([200 * (number >> bit & 1) + 20 for bit in range(BITS)], size[0] // BITS)[
            :, None
        ]
        return picture

    silent = making.film(path.with_name(f"silent-{path.name}"), picture_at, seconds, fps, options)
    beeps = f"aevalsrc='0.5*sin(2*PI*1000*t)*lt(mod(t,1),0.05)+0.01*sin(2*PI*220*t)':s={sample_rate}:d={seconds}"
    making.ffmpeg("-i", silent, "-f lavfi -i", [beeps], f"-c:v copy -c:a {sound}", path)
    silent.unlink()
    return path


def decoded(path):
    """Decode with the FFmpeg program. Returns the frames' numbers, which flash, the beeps' times and the seconds."""
    run = making.ffmpeg(
        "-i",
        path,
        "-fps_mode passthrough -vf crop=iw:ih/2,scale=16:4:flags=area -f rawvideo -pix_fmt gray -",
        capture_output=True,
    )
    frames = np.frombuffer(run.stdout, np.uint8).reshape(-1, 4, BITS)
    assert not run.stderr
    sound = np.frombuffer(
        making.ffmpeg("-i", path, "-ac 1 -ar 8000 -f f32le -", capture_output=True).stdout, np.float32
    )
    loud = np.flatnonzero(np.abs(sound) > 0.15)
    beeps = loud[np.diff(loud, prepend=-8000) > 200] / 8000
    return ((frames[:, 3] > 120) @ (1 << np.arange(BITS))).tolist(), frames[:, 0, 8] > 180, beeps, len(sound) / 8000


def edited(library, spans, *more):
    """Make an edit of (video, start, end) spans with more operations after them, and return its id."""
    ops = [
        {"op": "add", "video_id": str(video), "start": float(start), "end": float(end)} for video, start, end in spans
    ]
    return library.apply_edit_ops(library.create_edit().edit_id, [*ops, *more]).edit_id


def rendered(library, edit, path, **options):
    """Render an edit, wait for it to succeed, and return its state."""
    state = library.render_edit(edit, path, **options)
    while state.running:
        state = library.get_render_status(state.render_id, 50, return_image=True)
    assert state.error is None
    return state


def source_of(seconds, rate, width=64):
    """Return a made-up source with the id "v"."""
    media_format = MediaFormat(width=width, height=36, rate=rate, sample_rate=48_000, channels=1)
    unknown = dict.fromkeys(["link", "stamp", "sha256", "language"])
    return EditSource(video_id="v", title="Made up", locator="", duration=seconds, format=media_format, **unknown)


def timeline_of(ops, seconds, rate):
    """Return the timeline that the operations make of a made-up source."""
    return edit_log.Edit("e", "", [edit_log.Step(batch=ops, sources=[source_of(seconds, rate)])], [None]).timeline


def pages_of(call, tool, **arguments):
    """Call a tool with each reply's next_offset until there is none, and return the replies."""
    pages = [call(tool, **arguments)]
    while "next_offset" in pages[-1]:
        pages.append(call(tool, **arguments, offset=pages[-1]["next_offset"]))
    assert len(pages) > 1 and all(len(json.dumps(page, ensure_ascii=False)) < 40_000 for page in pages)
    return pages
