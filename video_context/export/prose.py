"""Markdown and a self-contained HTML page."""

import base64
import re
from html import escape
from urllib.parse import quote

from video_context.core import clock
from video_context.core.records import Chapter
from video_context.export.document import Document, Slide

_MARKDOWN = re.compile(r"([\\`*_\[\]<>&#|~$!]|(?<==)=|(?<=%)%)")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root{color-scheme:light dark}
body{font:17px/1.6 system-ui,sans-serif;max-width:46rem;margin:3rem auto;padding:0 1.2rem;overflow-wrap:anywhere}
h1,h2{line-height:1.2}h2{margin-top:2.5rem}
dl{display:grid;grid-template-columns:max-content 1fr;gap:.1rem 1rem;font-size:.85em;opacity:.8;margin-bottom:2rem}
dd{margin:0}dt{font-weight:600}
.time{font:.8em ui-monospace,monospace;color:light-dark(#0b5fc4,#7db8ff);text-decoration:none}
figure{margin:2.5rem 0 1rem;break-inside:avoid}img{max-width:100%;border:1px solid #8885;border-radius:6px}
"""


def slide_name(number: int) -> str:
    """Return the name of the file for a slide's picture."""
    return f"slide-{number:04}.jpg"


def safe_url(url: str) -> str:
    """Return a URL with the characters escaped that could end a link in Markdown or XML."""
    return quote(url, safe="%/:?#&=+@,;~")


def _embedded(slide: Slide) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(slide.jpeg).decode()


def escape_markdown(words: str) -> str:
    """Return Markdown that shows just these characters."""
    return _MARKDOWN.sub(r"\\\1", words)


def as_md(document: Document) -> str:
    """Return Markdown, with each paragraph's time as a link to the video."""

    def time(seconds: float) -> str:
        link = document.link_at(seconds)
        return f"[{clock.stamp(seconds)}]({safe_url(link)})" if link else f"\\[{clock.stamp(seconds)}\\]"

    blocks = [
        f"# {escape_markdown(document.title)}",
        "\n".join(f"- {name}: {escape_markdown(value)}" for name, value in document.header()),
    ]
    slides = 0
    for part in document.parts():
        if isinstance(part, Chapter):
            blocks.append(f"## {escape_markdown(part.title)}")
        elif isinstance(part, Slide):
            slides += 1
            target = (
                quote(f"{document.slide_folder}/{slide_name(slides)}") if document.slide_folder else _embedded(part)
            )
            blocks.append(
                f"![Slide at {clock.stamp(part.start)}: {escape_markdown(' / '.join(part.lines[:8]))}]({target})"
            )
        else:
            speaker = f"**{escape_markdown(part.speaker)}:** " if part.speaker else ""
            blocks.append(f"{time(part.start)} {speaker}{escape_markdown(part.text)}")
    return "\n\n".join(blocks) + "\n"


def as_html(document: Document) -> str:
    """Return one HTML page with its pictures embedded, which runs no script and loads nothing."""

    def time(seconds: float, link: str | None) -> str:
        target = f' href="{escape(link)}"' if link else ""
        return f'<a class="time"{target}>{clock.stamp(seconds)}</a>'

    header = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in document.header())
    blocks = [
        f'<!doctype html>\n<html lang="{escape(document.language or "")}">',
        '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(document.title)}</title>\n<style>{_STYLE}</style>",
        f'<h1 dir="auto">{escape(document.title)}</h1>\n<dl>{header}</dl>',
    ]
    for part in document.parts():
        if isinstance(part, Chapter):
            blocks.append(f'<h2 dir="auto">{escape(part.title)}</h2>')
        elif isinstance(part, Slide):
            picture = f'<img src="{_embedded(part)}" alt="{escape(" / ".join(part.lines))}">'
            blocks.append(
                f"<figure>{picture}<figcaption>{time(part.start, document.slide_link(part))}</figcaption></figure>"
            )
        else:
            speaker = f"<b>{escape(part.speaker)}:</b> " if part.speaker else ""
            stamp = time(part.start, document.link_at(part.start))
            blocks.append(f'<p dir="auto">{stamp} {speaker}<span>{escape(part.text)}</span></p>')
    return "\n".join(blocks) + "\n"
