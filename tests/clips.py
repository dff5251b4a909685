"""Flash-and-beep clips. Each frame carries its number, and each second begins with a flash and a beep."""

from fractions import Fraction

import numpy as np

from tests import making

BITS = 16


def numbered(path, seconds, fps, size=(128, 72), sample_rate=44100, options="", sound="aac"):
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
    """By the FFmpeg program, which must have no complaint: each frame's number, whether it flashes, and the beeps."""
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
