"""Links to what is shown."""

import math

from video_context.sources import urls


def frame_link(link: str, seconds: float) -> str:
    """Return a link that opens no earlier than that time. YouTube takes whole seconds, so it gets the next one."""
    if urls.youtube_id(link):
        return urls.link_at(link, math.ceil(seconds))
    return f"{link.partition('#')[0]}#t={seconds:.3f}"
