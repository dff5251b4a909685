"""A Word document."""

import io
from typing import Any

from video_context.core import clock
from video_context.core.records import Chapter
from video_context.export.document import Document, Slide
from video_context.export.prose import safe_url

# Word takes the language of East Asian and of complex scripts from attributes of their own.
_SCRIPT_ATTRIBUTES = dict.fromkeys(("zh", "ja", "ko"), "w:eastAsia")
_SCRIPT_ATTRIBUTES |= dict.fromkeys(("ar", "fa", "he", "ur", "hi", "bn", "ta", "te", "th"), "w:bidi")


def as_docx(document: Document) -> bytes:
    """Return a Word document, with chapters as headings and each paragraph's time as a link to the video."""
    import docx
    from docx.shared import Inches, RGBColor

    out: Any = docx.Document()
    out.core_properties.title = document.title
    out.core_properties.author = ""  # The template names python-docx in both.
    out.core_properties.comments = ""
    _set_language(out, document.language)
    out.add_heading(document.title, 0)
    # Appending looks through every paragraph so far; inserting before a last one does not.
    last = out.add_paragraph()
    header = last.insert_paragraph_before()
    for name, value in document.header():
        header.add_run(f"{name}: ").bold = True
        header.add_run(f"{value}\n")
    for number, part in enumerate(document.parts()):
        if isinstance(part, Chapter):
            last.insert_paragraph_before(part.title, "Heading 1")
            continue
        paragraph = last.insert_paragraph_before()
        if isinstance(part, Slide):
            paragraph.add_run().add_picture(io.BytesIO(part.jpeg), width=Inches(6))
            continue
        time = paragraph.add_run(clock.stamp(part.start))
        time.font.color.rgb = RGBColor(0x0B, 0x5F, 0xC4)
        if link := document.link_at(part.start):
            _make_link(time, safe_url(link), f"link{number}")
        if part.speaker:
            paragraph.add_run(f" {part.speaker}:").bold = True
        paragraph.add_run(f" {part.text}")
    file = io.BytesIO()
    out.save(file)
    return file.getvalue()


def _make_link(run: Any, url: str, relationship_id: str) -> None:
    """Wrap a run in a hyperlink, for which python-docx has no method. This relies on its XML layer."""
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    # `part.relate_to` would look through every link so far, each time.
    run.part.rels.add_relationship(RELATIONSHIP_TYPE.HYPERLINK, url, relationship_id, is_external=True)
    hyperlink = OxmlElement("w:hyperlink", {qn("r:id"): relationship_id})
    run.element.addprevious(hyperlink)
    hyperlink.append(run.element)


def _set_language(out: Any, language: str | None) -> None:
    """Replace the template's US English, by which Word would check the spelling. Without one, Word chooses."""
    from docx.oxml.ns import qn

    out.core_properties.language = language or ""
    for element in [*out.styles.element.iter(qn("w:lang")), *out.settings.element.iter(qn("w:themeFontLang"))]:
        element.attrib.clear()
        if language:
            element.set(qn("w:val"), language)
            if attribute := _SCRIPT_ATTRIBUTES.get(language.partition("-")[0]):
                element.set(qn(attribute), language)
