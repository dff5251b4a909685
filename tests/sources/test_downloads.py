"""URLs, through the real yt-dlp, against a site on loopback."""

import time

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.extractor.common import InfoExtractor
from yt_dlp.utils import DownloadError, ExtractorError, GeoRestrictedError

from testkit import making
from tests.conftest import ingest, refused, said
from video_context.core import settings
from video_context.sources import address_guard, site_errors, urls
from video_context.sources.download import Download

PAGE = '<title>Heron talk</title><video src="/a.mp4"><track kind="subtitles" srclang="en" src="/a.vtt"></video>'


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "a.mp4"
    return making.slideshow(path, [["Grey heron nesting"], ["White stork flying"]], size=(640, 360))


@pytest.fixture(scope="module")
def trusting(open_lasting_library):
    return open_lasting_library(allow_private_urls=True, stall_seconds=8)


@pytest.fixture
def talk(site, clip):
    site.pages |= {"/talk": PAGE, "/a.mp4": clip.read_bytes(), "/a.vtt": making.vtt([(1, 3, "Herons wade slowly.")])}
    return site


def stored_bytes(library):
    return b"".join(path.read_bytes() for path in library.settings.root.rglob("*") if path.is_file())


def test_a_page_gives_captions_screen_text_and_keyframes_and_leaves_no_download(trusting, talk):
    status = ingest(trusting, talk.url("/talk"))
    assert status.error is None and status.title.startswith("Heron talk") and "only 360p" in status.notes[0]
    assert (
        "uploader's" in status.capabilities.transcript.detail
        and said(trusting, talk.url("/talk")) == "Herons wade slowly."
    )
    assert trusting.search_videos("stork", status.video_id).hits[0].url.startswith(talk.url("/talk#t="))
    frame = trusting.peek_frame(status.video_id, 3)
    assert (frame.exact, frame.width, frame.ocr[0].text) == (False, 640, "White stork flying")
    assert talk.requests["/a.mp4"] == 1 and trusting.ingest_video(talk.url("/talk#t=5")).cached
    time.sleep(0.3)
    assert not list(trusting.settings.root.glob("work/*"))


def test_failing_captions_do_not_cost_the_video(trusting, talk):
    talk.pages["/a.vtt"] = 429
    status = ingest(trusting, talk.url("/talk"))
    assert status.stage == "done" and status.capabilities.ocr.block_count == 2
    assert any("could not be read" in note and "429" in note for note in status.notes)


@pytest.mark.parametrize(
    ("answer", "code"),
    [(404, "VIDEO_UNAVAILABLE"), (429, "NETWORK"), (401, "NEEDS_COOKIES"), ("<p>No video</p>", "UNSUPPORTED_URL")],
)
def test_a_page_that_fails_gets_its_code(trusting, site, answer, code):
    site.pages["/page"] = answer
    status = ingest(trusting, site.url("/page"))
    assert (status.stage, status.error.code) == ("error", code) and site.requests["/page"] <= 4


@pytest.mark.parametrize("fault", ["reset", pytest.param("stall", marks=pytest.mark.slow)])
def test_a_broken_off_download_never_counts_as_whole_and_retries_are_bounded(trusting, talk, clip, fault):
    def broken(request):
        request.answer(clip.read_bytes()[:2000], length=clip.stat().st_size)
        if fault == "stall":
            time.sleep(2)

    talk.pages["/a.mp4"] = broken
    status = ingest(trusting, talk.url("/talk"), whisper_fallback=False)
    assert (status.error.code, status.capabilities.frames.count) == ("NETWORK", 0) and talk.requests["/a.mp4"] <= 5
    talk.pages["/a.mp4"] = clip.read_bytes()
    assert ingest(trusting, status.video_id).capabilities.frames.count == 2


@pytest.mark.slow
def test_a_stream_with_a_missing_fragment_fails_and_a_live_one_is_refused(trusting, site, clip, tmp_path):
    making.ffmpeg("-i", clip, "-g 5 -hls_time 1 -hls_list_size 0", tmp_path / "s.m3u8")
    site.pages |= {f"/{path.name}": path.read_bytes() for path in tmp_path.glob("s*")}
    missing = site.pages.pop("/s1.ts")
    assert ingest(trusting, site.url("/s.m3u8")).error.code == "NETWORK"
    site.pages["/s1.ts"] = missing
    assert ingest(trusting, site.url("/s.m3u8")).capabilities.ocr.block_count == 2
    site.pages["/live.m3u8"] = site.pages["/s.m3u8"].replace(b"#EXT-X-ENDLIST", b"")
    assert ingest(trusting, site.url("/live.m3u8")).error.code == "LIVE_NOT_SUPPORTED"


def test_a_playlist_is_a_batch_that_names_no_local_file(trusting, talk, clip):
    links = [talk.url("/talk"), talk.url("/gone"), clip.as_uri()]
    items = "".join(f"<item><title>Episode</title><link>{link}</link></item>" for link in links)
    talk.pages["/feed.xml"] = (
        f'<?xml version="1.0"?><rss version="2.0"><channel><title>Birds</title>{items}</channel></rss>'
    )
    batch = ingest(trusting, talk.url("/feed.xml")).batch
    assert (batch.collection, batch.total, batch.done) == ("Birds", 3, 1)
    assert [failure.error.code for failure in batch.failures] == ["VIDEO_UNAVAILABLE", "UNSUPPORTED_URL"]
    assert trusting.search_videos("wade", collection="Birds").hits
    assert ingest(trusting, talk.url("/feed.xml")).batch.skipped == 1


def test_credentials_and_cookies_reach_the_site_and_nothing_else(open_library, talk, tmp_path):
    (jar := tmp_path / "cookies.txt").write_text(
        cookie := "127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tCOOKIESECRET\r\n", newline=""
    )
    talk.pages["/talk"] = lambda request: (
        PAGE if "COOKIESECRET" in request.headers["Cookie"] and request.headers["Authorization"] else 401
    )
    library = open_library(allow_private_urls=True, cookies_file=jar)
    states = [
        ingest(library, f"http://ada:PASSSECRET@127.0.0.1:{talk.port}{path}?id=1&token=TOKENSECRET")
        for path in ("/talk", "/gone")
    ]
    assert [state.stage for state in states] == ["done", "error"] and states[0].source.locator == talk.url("/talk?id=1")
    time.sleep(0.3)
    replies = [*states, library.search_videos("heron"), library.get_transcript(states[0].video_id), library.doctor()]
    assert b"SECRET" not in stored_bytes(library) + "".join(reply.as_json() for reply in replies).encode()
    assert jar.read_bytes() == cookie.encode() and library.settings.root.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_by_default(library, talk, host):
    with refused("UNSUPPORTED_URL", "VCM_ALLOW_PRIVATE_URLS"):
        library.ingest_video(f"http://{host}:{talk.port}/talk")
    assert not talk.requests and not library.list_videos().count


def test_a_redirect_to_a_private_address_is_refused(talk, tmp_path, monkeypatch):
    """The site's address counts as public until it has answered once."""
    talk.pages["/away"] = lambda request: request.redirect(talk.url("/talk"))
    monkeypatch.setattr(address_guard, "is_private", lambda _: bool(talk.requests))
    with refused("UNSUPPORTED_URL", "VCM_ALLOW_PRIVATE_URLS"):
        Download(talk.url("/away"), tmp_path, settings.load(), lambda _: None)
    assert list(talk.requests) == ["/away"]


def test_which_addresses_are_private():
    private = "10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 ::1 fe80::1%eth0 fd00::1 64:ff9b::a00:1"
    assert all(map(address_guard.is_private, private.split()))
    assert not any(map(address_guard.is_private, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


def faked(monkeypatch, outcome):
    class FakeIE(InfoExtractor):
        _VALID_URL = ".*"

        def _real_extract(self, url):
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

    monkeypatch.setattr(YoutubeDL, "add_default_info_extractors", lambda ydl: ydl.add_info_extractor(FakeIE()))


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("Private video. Sign in if you've been granted access to this video", "PRIVATE_VIDEO"),
        ("Sign in to confirm your age", "AGE_RESTRICTED"),
        ("Sign in to confirm you’re not a bot", "NEEDS_COOKIES"),
        ("Join this channel to get access to members-only content", "MEMBERS_ONLY"),
        ("Video unavailable. This content isn't available, the session has been rate-limited", "NETWORK"),
        ("Video unavailable", "VIDEO_UNAVAILABLE"),
        ("This live event will begin in 3 hours", "LIVE_NOT_SUPPORTED"),
        (None, "GEO_BLOCKED"),
        ("Unable to extract player response", "YTDLP_FAILED"),
    ],
)
def test_each_refusal_has_its_code(monkeypatch, site, tmp_path, message, code):
    faked(monkeypatch, ExtractorError(message, expected=True) if message else GeoRestrictedError("No"))
    with refused(code, "--upgrade" if code == "YTDLP_FAILED" else ""):
        Download(site.url("/"), tmp_path, settings.load(allow_private_urls=True), lambda _: None)


def test_a_forbidden_link_is_said_to_have_perhaps_expired():
    assert (
        "expired"
        in site_errors.translate(DownloadError("HTTP Error 403: Forbidden"), "https://a.invalid/a.mp4?t=1").detail
    )


def test_a_redirected_urls_secrets_stay_out_of_the_message():
    error = site_errors.translate(
        DownloadError("Odd reply from https://u:SECRET@cdn.invalid/a?x=SECRET"), "https://a.invalid/"
    )
    assert "SECRET" not in error.detail and "cdn.invalid/a" in error.detail


def test_only_the_needed_streams_and_no_machine_translation_are_fetched(monkeypatch, talk, clip, tmp_path):
    def track(path, ext="vtt"):
        return [{"url": talk.url(path), "ext": ext}]

    formats = [
        {"format_id": str(h), "url": talk.url(f"/{h}.mp4"), "height": h, "acodec": "none", "vcodec": "avc1"}
        for h in (360, 720, 1080)
    ]
    automatic = {"de": track("/de?tlang=de"), "fr": track("/fr"), "en-orig": track("/en") + track("/a.vtt", "json3")}
    faked(
        monkeypatch,
        {
            "id": "x",
            "title": "T",
            "formats": formats,
            "subtitles": {"live_chat": track("/chat")},
            "automatic_captions": automatic,
        },
    )
    talk.pages["/720.mp4"] = clip.read_bytes()
    download = Download(talk.url("/"), tmp_path, settings.load(allow_private_urls=True), lambda _: None)
    (only,) = download.captions()
    assert only.language == "en" and only.read()[0] and download.picture().video == 0
    assert list(talk.requests) == ["/a.vtt", "/720.mp4"]


@pytest.mark.parametrize(
    "url",
    [
        "https://youtu.be/abcdefghi-_?t=3",
        "https://m.youtube.com/watch?list=PL1&v=abcdefghi-_",
        "https://www.youtube.com/shorts/abcdefghi-_",
    ],
)
def test_a_youtube_video_keeps_its_id(url):
    assert urls.video_id(url) == "abcdefghi-_"
