"""Secrets stay out of what is stored, URLs keep their meaning, and YouTube gives the original's words."""

import json
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yt_dlp import YoutubeDL
from yt_dlp.extractor.common import InfoExtractor
from yt_dlp.extractor.youtube import YoutubeIE

from testkit import making
from tests import clips
from tests.conftest import ingest, refused, run, said
from tests.in_process import ingest_here
from video_context.core import settings
from video_context.ingest import pacing
from video_context.sources import naming, urls
from video_context.sources.download import Download
from video_context.store.database import Database

PAGE = '<title>Talk</title><video src="/a.mkv"><track kind="subtitles" srclang="en" src="/a.vtt"></video>'


@pytest.fixture(scope="module")
def trusting(open_lasting_library):
    return open_lasting_library(allow_private_urls=True)


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org/talks/2024/Week1_intro-1080p.mp4",
        "https://example.org/BigBuckBunny.m3u8?id=7&page=2#item=3",
        "https://vimeo.com/76979871",
        "https://example.org/PyConUS_2024/FOSDEM-k8s-catchphrase/LECTURE01.mp4",
        "https://example.org/%E8%AC%9B%E7%BE%A9/caf%C3%A9%20talk.mp4",
        "https://www.dailymotion.com/video/x8k2abq",
        "https://www.youtube.com/playlist?list=PLx0sYbCqOb8TBPRdmBHs5Iftvv9TPboYG",
    ],
)
def test_a_url_of_plain_words_and_numbers_is_kept_whole(url):
    assert urls.public(url) == urls.linkable(url) == url


PLACES = [
    "?hdnts=exp=1~hmac={}",
    "?md5={}",
    "?ticket={}",
    "?anything={}",
    "?id={}",
    "?{}",
    ";jsessionid={}",
    "/{}/a.mp4",
    "/{}.mp4",
    "#{}",
]


@given(
    st.sampled_from(PLACES),
    st.randoms(use_true_random=False),
    st.sampled_from(["0123456789abcdef", "ABCDEFGHabcdefgh0123456789-_"]),
)
def test_a_generated_secret_is_withheld_wherever_it_stands(place, generator, alphabet):
    secret = "9fK3b7" + "".join(generator.choices(alphabet, k=18))
    url = "https://example.org/watch" + place.format(secret)
    assert secret not in urls.public(url) + urls.redact(f"{secret}: Unable to download {url}", url)
    assert urls.linkable(url) is None and urls.public(urls.public(url)) == urls.public(url)


def test_an_account_in_a_streaming_panels_path_is_withheld():
    assert urls.public("http://example.org/live/alice/hunter2/123.ts") == "http://example.org/live/…/…/123.ts"


def test_a_url_without_its_scheme_and_a_title_hold_no_secret_either():
    assert naming.display_name("www.example.org/v.mp4?token=9fK3b7xx") == "https://www.example.org/v.mp4"
    assert urls.public_title("9fK3b7xx", "https://example.org/9fK3b7xx.mp4") == "Video from example.org"
    assert urls.public_title("Quarterly review", "https://example.org/a?title=Quarterly") == "Quarterly review"


def test_a_job_fetches_the_very_url_or_asks_for_it_and_no_secret_is_stored_or_exported(trusting, site, tmp_path):
    right = clips.numbered(tmp_path / "right.mp4", 2, 10).read_bytes()
    wrong = making.slideshow(tmp_path / "wrong.mp4", [["Another video"]], size=(128, 72)).read_bytes()
    site.pages["/k8Zq31SECRETx/watch.mp4"] = lambda request: right if "session=2" in request.path else wrong
    url = site.url("/k8Zq31SECRETx/watch.mp4?session=2&hash=SECRET77")
    out = tmp_path / "out"

    def command(*words):
        return run(trusting, *words, VCM_ALLOW_PRIVATE_URLS=1)

    done = command("clip", url, 0.5, 1.5, "-o", out / "clip.mp4")
    assert done.returncode == 0 and clips.decoded(out / "clip.mp4")[0] == list(range(5, 15))
    (edit,) = trusting.get_edit().edits
    assert "whole URL" in command("edit", "render", edit, "-o", out / "again.mp4").stderr
    assert command("edit", "render", edit, "-o", out / "again.mp4", "--url", url).returncode == 0
    trusting.add_note(url, 0, 1, "A note")
    trusting.export_notes(out / "notes.jsonl")
    trusting.export_notes(out / "vault")
    for suffix in ("otio", "fcpxml", "xml", "edl"):
        trusting.export_edit(edit, out / f"clip.{suffix}")
    assert trusting.list_notes(url).notes[0].url is None
    files = [
        path for folder in (out, trusting.settings.root, trusting.settings.data_root) for path in folder.rglob("*")
    ]
    assert [
        path for path in files if path.is_file() and "work" not in path.parts and b"SECRET" in path.read_bytes()
    ] == []


def test_captions_that_were_refused_for_now_are_fetched_by_the_next_ingest(trusting, site, tmp_path):
    site.pages |= {"/talk": PAGE, "/a.mkv": making.blank(tmp_path / "a.mkv", 4).read_bytes(), "/a.vtt": 429}
    assert "Ingest it again later" in " ".join(ingest(trusting, site.url("/talk"), visual=False).notes)
    site.pages["/a.vtt"] = making.vtt([(0, 3, "Herons wade slowly.")])
    assert said(trusting, ingest(trusting, site.url("/talk"), visual=False).video_id) == "Herons wade slowly."


def test_a_batch_stops_at_a_sites_rate_limit(library, open_library, site):
    site.pages |= {f"/{number}": 429 for number in range(12)}
    links = "".join(f"<item><title>Talk</title><link>{site.url(f'/{number}')}</link></item>" for number in range(12))
    site.pages["/feed.xml"] = (
        f'<?xml version="1.0"?><rss version="2.0"><channel><title>T</title>{links}</channel></rss>'
    )
    batch = ingest_here(open_library(allow_private_urls=True), site.url("/feed.xml")).batch
    assert batch.failed == 12 and list(site.requests) == ["/feed.xml", "/0"]
    assert "the batch stopped" in batch.failures[-1].error.detail


def test_youtube_videos_take_turns(tmp_path):
    db = Database(tmp_path)
    assert [pacing.take_turn(db, now) for now in (100, 101, 102, 500)] == [100, 112, 124, 500]


def youtube(monkeypatch, site, audio, captions):
    """yt-dlp builds the video's info itself, from a player response whose URLs all lead to the site."""

    def track(language, automatic):
        url = site.url("/captions?" + urlencode({"lang": language, "kind": "asr" if automatic else ""}))
        entry = {
            "baseUrl": url,
            "languageCode": language,
            "vssId": f"a.{language}" if automatic else f".{language}",
            "name": {"simpleText": language},
        }
        return entry | ({"kind": "asr"} if automatic else {}) | {"isTranslatable": True}

    formats = [
        {
            "itag": 140,
            "url": site.url(f"/audio-{language}"),
            "mimeType": 'audio/mp4; codecs="mp4a.40.2"',
            "audioQuality": "AUDIO_QUALITY_MEDIUM",
            "audioTrack": {"id": f"{language}.4", "displayName": name, "audioIsDefault": default},
        }
        for language, name, default in audio
    ]
    listed = {
        "captionTracks": [track(*each) for each in captions],
        "translationLanguages": [
            {"languageCode": code, "languageName": {"simpleText": code}} for code in ("ar", "de", "en")
        ],
    }
    response = {
        "playabilityStatus": {"status": "OK"},
        "videoDetails": {"videoId": "abcdefghijk", "title": "A talk", "lengthSeconds": "5"},
        "streamingData": {
            "adaptiveFormats": formats,
            "__yt_dlp_client": "android_vr",
            "__yt_dlp_fetch_gvs_po_token": lambda **_: "dG9rZW4=",
            "__yt_dlp_fetch_subs_po_token": lambda **_: None,
            "__yt_dlp_innertube_context": {"client": {"clientName": "ANDROID_VR"}},
            "__yt_dlp_is_premium_subscriber": False,
            "__yt_dlp_available_at_timestamp": 0,
            "__yt_dlp_player_token_provided": False,
        },
        "captions": {"playerCaptionsTracklistRenderer": listed},
    }
    monkeypatch.setattr(YoutubeIE, "_initial_extract", lambda *_: (None, {}, {}, False, [response], {}))
    monkeypatch.setattr(InfoExtractor, "_request_webpage", lambda *_, **__: pytest.fail("YouTube was contacted"))
    monkeypatch.setattr(YoutubeDL, "add_default_info_extractors", lambda ydl: ydl.add_info_extractor(YoutubeIE()))

    def answer(request):
        words = "uploaded" if "kind=asr" not in request.path else request.path.partition("lang=")[2][:2]
        return json.dumps({"events": [{"tStartMs": 0, "dDurationMs": 4000, "segs": [{"utf8": f"Words {words}"}]}]})

    site.pages["/captions"] = answer


DUBS = [("ar", "Arabic", True), ("de", "German", False), ("en", "English original", False)]
AUTOMATIC = [("ar", True), ("de", True), ("en", True)]


@pytest.mark.parametrize(
    ("audio", "captions", "language", "expected"),
    [
        (DUBS, AUTOMATIC, None, "Words en"),
        (DUBS, [*AUTOMATIC, ("en", False)], None, "Words uploaded"),
        (DUBS, AUTOMATIC, "de", "Words de"),
        ([], [("en", True)], None, "Words en"),  # no streams at all
    ],
)
def test_a_dubbed_video_gets_its_originals_captions(
    open_library, monkeypatch, site, audio, captions, language, expected
):
    youtube(monkeypatch, site, audio, captions)
    library = open_library(allow_private_urls=True)
    status = ingest_here(library, "abcdefghijk", embed=False, language=language)
    assert status.error is None and said(library, "abcdefghijk") == expected
    assert not status.capabilities.transcript.translation


def test_a_video_with_neither_streams_nor_captions_is_refused(monkeypatch, site, tmp_path):
    youtube(monkeypatch, site, [], [])
    with refused("YTDLP_FAILED"):
        Download(urls.watch_url("abcdefghijk"), tmp_path, settings.load(allow_private_urls=True), lambda _: None)
