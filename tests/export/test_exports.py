"""Each format is read back by a parser that the product does not use for writing it."""

import csv
import html
import io
import json
import re
import zipfile
from xml.etree import ElementTree

import docx
import pytest
import srt
import webvtt
from bs4 import BeautifulSoup
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from testkit import making, screens
from testkit.client import connect
from tests.conftest import ingest, refused, run
from video_context.core import segments
from video_context.core.records import Segment, Word
from video_context.export import format_table
from video_context.export.document import Document
from video_context.mcp import server
from video_context.store import videos

TITLE = "=<script>alert(1)</script> & *co* ../../x"
SPOKEN = [
    ("Zoë", "=SUM(A1) is how a café's formula starts, with *stars*, _lines_ and [brackets](x)."),
    ("Zoë", "# 1. Use <div> & `code` | here ![a](b) --- and \\ too, &amp; so on."),
    ("Ada <b>", "+49 " + " ".join(screens.sentences(1, 30)) + "."),
    ("Zoë", '"Quoted", with commas.'),
]
WORDS = " ".join(text for _, text in SPOKEN).split()


@pytest.fixture(scope="module")
def video(lasting, tmp_path_factory):
    cues = [f"<v {html.escape(name)}>{html.escape(text)}" for name, text in SPOKEN]
    path = making.captioned(tmp_path_factory.mktemp("talk") / "a.mkv", cues, title=TITLE)
    path.with_suffix(".info.json").write_text(
        json.dumps({"chapters": [{"start_time": 0, "title": "<One>"}, {"start_time": 20, "title": "Two"}]})
    )
    return ingest(lasting, path, collection="talks").video_id


def unnamed(text):
    return re.sub(r"^(\[?\d:\d\d:\d\d\]? )?((Zoë|Ada <\u2060?b>): )?", "", text)


def from_html(markup):
    page = BeautifulSoup(markup, "html.parser")
    assert (
        page.h1.text == TITLE
        and [h.text for h in page.select("h2")] == ["<One>", "Two"]
        and not page.select("script, div, img")
    )
    assert (
        all(p.a["href"].startswith("file:") for p in page.select("p")) and "captions, from the file a.vtt" in page.text
    )
    return [unnamed(p.text) for p in page.select("p")]


def from_docx(data):
    body = ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml"))
    return [unnamed("".join(p.itertext())) for p in body.iterfind(".//{*}p") if p.find("{*}hyperlink") is not None]


READERS = {
    "txt": lambda data: [unnamed(line) for line in data.decode().splitlines() if line[0] != "#"],
    "json": lambda data: [segment["text"] for segment in json.loads(data)["segments"]],
    "csv": lambda data: [
        re.sub(r"^'(?=[=+])", "", row["text"]) for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    ],
    "srt": lambda data: [unnamed(cue.content.replace("\n", " ")) for cue in srt.parse(data.decode())],
    "vtt": lambda data: [
        html.unescape(re.sub("<.*?>", "", cue)) for cue in re.findall(r"(?s)-->.*?\n(.*?)\n\n", data.decode())
    ],
    "md": lambda data: from_html(
        MarkdownIt().enable("table").render(data.decode().replace("(file:", "(x-file:")).replace("x-file:", "file:")
    ),
    "html": lambda data: from_html(data.decode()),
    "docx": from_docx,
}


@pytest.mark.parametrize("file_format", format_table.FORMATS)
def test_every_format_reads_back_word_for_word(lasting, video, tmp_path, file_format):
    lasting.export_transcript(video, path := tmp_path / f"out.{file_format.upper()}")
    assert " ".join(READERS[file_format](path.read_bytes())).split() == WORDS


def test_subtitles_keep_to_two_short_lines_in_order(lasting, video):
    cues = list(srt.parse(lasting.render_transcript(video, "srt").decode()))
    assert all(len(lines := cue.content.split("\n")) <= 2 and max(map(len, lines)) <= 43 for cue in cues)
    assert all(a.start < a.end <= b.start for a, b in zip(cues, cues[1:], strict=False))  # noqa: RUF007
    assert {cue.voice for cue in webvtt.from_string(lasting.render_transcript(video, "vtt").decode())} == {
        "Zoë",
        "Ada <b>",
    }


@pytest.fixture(scope="module")
def french(lasting, tmp_path_factory):
    path = making.blank(tmp_path_factory.mktemp("french") / "b.mkv", 30)
    cues = [(0, 2, "<v Zoë>Voici l"), (12, 14, "<v Zoë>'été."), (15, 17, "Et après ?")]
    path.with_suffix(".fr.vtt").write_text(making.vtt(cues), "utf-8")
    return ingest(lasting, path, visual=False, embed=False).video_id


def readable(library, video, file_format, **options):
    data = library.render_transcript(video, file_format, **options)
    if file_format == "docx":
        data = zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml")
    return html.unescape(re.sub(r"<[^>]*>|\*", "", data.decode()))


@pytest.mark.parametrize("file_format", READERS)
def test_an_elision_stays_whole_and_unnamed_words_go_to_no_one(lasting, french, file_format):
    written = readable(lasting, french, file_format)
    assert "l'été." in written and "Voici l" not in written.replace("l'été", "")
    if file_format not in ("vtt", "json", "csv"):  # These give the speaker of every cue.
        assert "Unknown speaker: Et après" in written
        assert "Unknown speaker: Et après" in readable(lasting, french, file_format, start=15)


def test_word_and_html_files_carry_the_language(lasting, french):
    styles = zipfile.ZipFile(io.BytesIO(lasting.render_transcript(french, "docx"))).read("word/styles.xml")
    assert b'<w:lang w:val="fr"/>' in styles and b"en-US" not in styles
    assert BeautifulSoup(lasting.render_transcript(french, "html"), "html.parser").html["lang"] == "fr"


def test_the_times_in_a_word_file_link_to_the_video(lasting, video):
    paragraphs = docx.Document(io.BytesIO(lasting.render_transcript(video, "docx"))).paragraphs
    links = [link for paragraph in paragraphs for link in paragraph.hyperlinks]
    page = BeautifulSoup(lasting.render_transcript(video, "html"), "html.parser")
    assert len(links) > 2 and [(link.text, link.url) for link in links] == [
        (a.text, a["href"]) for a in page.select("p a")
    ]


def test_whispers_pieces_of_a_word_stay_in_one_segment_and_one_word():
    pieces = [Word(0, 1, " Voici"), Word(1, 2, " l"), Word(5, 6, "'été"), Word(6, 7, " peut"), Word(7, 8, "-être")]
    (segment,) = segments.sentences(pieces)
    assert [word.text for word in segments.whole_words(segment)] == ["Voici", " l'été", " peut-être"]
    quoted = [Segment(0, 1, "We call"), Segment(1, 2, "'em all"), Segment(2, 3, "'em")]
    assert list(segments.with_whole_words(quoted)) == quoted


def test_the_header_of_a_silent_video_does_not_blame_whisper(lasting, french):
    video = videos.find(lasting.context.db, french)
    facts = {"source": "whisper", "detail": "no speech was heard", "segment_count": 0, "corrections": 1}
    silent = video.model_copy(update={"transcript": video.transcript.model_copy(update=facts)})
    header = format_table.render(Document(silent, None, []), "txt").decode()
    assert "Text: none, since no speech was heard\n" in header and "1 correction;" in header


def test_mentions_open_in_a_spreadsheet_with_accents_and_no_formula(lasting, video):
    done = run(lasting, "search", "--exact", "--format", "csv", "cafe")
    (row,) = csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff")))
    assert (
        done.stdout[0] == "\ufeff"
        and row["context"].startswith("'=SUM(A1) is how a café")
        and row["title"] == f"'{TITLE}"
    )


def test_output_is_never_overwritten_unasked_and_the_source_never(lasting, video, tmp_path):
    (path := tmp_path / "a.txt").write_text("mine")
    assert run(lasting, "transcript", video, "-o", path).returncode == 1 and path.read_text() == "mine"
    assert run(lasting, "transcript", video, "-o", path, "--overwrite").returncode == 0
    assert path.read_text() == run(lasting, "transcript", video).stdout
    with refused("INVALID_ARGUMENT", "the video itself"):
        lasting.export_transcript(video, lasting.source_file(video), "txt", overwrite=True)
    with refused("INVALID_ARGUMENT", "No format"):
        lasting.export_transcript(video, tmp_path / "a.pdf")


def test_a_library_exports_with_an_index_and_no_title_steers_a_path(lasting, video, tmp_path):
    assert (
        run(
            lasting, "transcript", "--all", "--collection", "talks", "--format", "md", "-o", tmp_path / "out"
        ).returncode
        == 0
    )
    (row,) = csv.DictReader((tmp_path / "out" / "index.csv").read_text("utf-8-sig").splitlines())
    assert row["video_id"] == video and {path.name for path in tmp_path.rglob("*.*")} == {"index.csv", row["file"]}


def test_lecture_notes_show_each_finished_slide_with_what_was_said(lasting, tmp_path):
    build = [
        ["Rivers of Europe"],
        ["Rivers of Europe", "Danube"],
        ["Rivers of Europe", "Danube", "Rhine"],
        ["Mountains instead"],
    ]
    path = making.slideshow(tmp_path / "a.mp4", build, each=3)
    path.with_suffix(".vtt").write_text(
        making.vtt([(0, 4, "About rivers."), (5, 8, "Still rivers."), (9, 12, "Now mountains.")])
    )
    video = ingest(lasting, path).video_id
    page = BeautifulSoup(lasting.render_transcript(video, "html", slides=True), "html.parser")
    flow = [each.get("alt") or each.text for each in page.select("img, p span")]
    assert flow == [
        "Rivers of Europe / Danube / Rhine",
        "About rivers. Still rivers.",
        "Mountains instead",
        "Now mountains.",
    ]
    assert all(image["src"].startswith("data:image/jpeg") for image in page.select("img"))
    lasting.export_transcript(video, tmp_path / "notes.md", slides=True)
    assert (
        len(list(tmp_path.glob("notes slides/*.jpg")))
        == (tmp_path / "notes.md").read_text().count("](notes%20slides/")
        == 2
    )
    pictures = zipfile.ZipFile(io.BytesIO(lasting.render_transcript(video, "docx", slides=True))).namelist()
    assert sum("word/media" in name for name in pictures) == 2


CUES = st.lists(
    st.tuples(st.sampled_from([0, 0, 0.001, 0.4, 3]), st.sampled_from([0, 1, 9]), st.integers(1, 400)),
    min_size=1,
    max_size=40,
)


# Shrinking a failure would take minutes, since each example is an ingest.
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@example([(0, 0, 400), (0.001, 9, 400)] * 8, "txt")
@example([(0, 0, 400), (0.001, 9, 400)] * 8, "srt")
@example([(0, 0, 400), (0.001, 9, 400)] * 8, "json")
@given(CUES, st.sampled_from(["txt", "srt", "json"]))
def test_pages_resume_with_no_word_lost_or_repeated(lasting, tmp_path_factory, shapes, file_format):
    cues, time, number = [], 0, 0
    for gap, length, count in shapes:
        time += gap
        cues.append((time, time + length, " ".join(f"wörd{number + i}" for i in range(count))))
        number += count
    path = making.blank(tmp_path_factory.mktemp("p") / f"{hash(tuple(shapes))}.mkv", 130)
    path.with_suffix(".vtt").write_text(making.vtt(cues))
    video = ingest(lasting, path, visual=False, embed=False).video_id
    start = 0
    read = []
    with connect(server.create(lambda: lasting)) as call:
        while start is not None:
            (reply,) = call.raw("get_transcript", video_id=video, start=start, format=file_format).content
            page = json.loads(reply.text)
            start = page["resume_at_seconds"]
            assert len(reply.text.encode()) < 40_000 and page["truncated"] == (start is not None)
            read += re.findall(r"wörd(\d+)", page["text"])
    assert sorted(map(int, read)) == list(range(number))
    assert re.findall(r"wörd(\d+)", lasting.get_transcript(video, format=file_format).text) == read
