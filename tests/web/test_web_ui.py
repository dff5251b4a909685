"""The page, in real Chromium."""

import http.client
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from testkit import making
from testkit.client import PROGRAM
from tests.conftest import environment, ingest

MARKUP = "<img src=x onerror=alert(1)>"
CUES = [
    (0.5, 5, "Good morning, &lt;b&gt;everyone&lt;/b&gt;."),
    (8, 13, "<v Ada>The <00:00:09.000>certificate <00:00:11.000>expired."),
    (16, 18, "Who is next?"),
]


@pytest.fixture(scope="module")
def address(lasting, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    making.ffmpeg(
        "-i",
        making.DEMO,
        "-vf scale=960:-2 -deadline realtime -cpu-used 8",
        ["-metadata", f"title={MARKUP}"],
        folder / "a.webm",
    )
    (folder / "a.vtt").write_text(making.vtt(CUES))
    gone = making.slideshow(folder / "gone.mp4", [["First of the lost slides"], ["Second of the lost slides"]], each=4)
    making.ffmpeg("-i", gone, "-c:v ffv1", folder / "archive.mkv")
    ingest(lasting, folder)
    gone.unlink()
    with subprocess.Popen(
        [*PROGRAM, "view", "--no-open"], env=environment(lasting), stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        try:
            yield driver.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            pytest.skip("Chromium is not installed; run `playwright install chromium`")


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
    page.goto(address)
    yield page
    page.context.close()
    assert not faults


def time_is(page, seconds):
    expect(page.locator("video")).to_have_js_property("currentTime", seconds)


def test_typing_finds_a_moment_that_the_keyboard_opens(page):
    expect(page.locator(".card strong", has_text=MARKUP)).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("renewCertificate")
    expect(page.locator(".hit mark").first).to_have_text("renewCertificate")
    expect(page.locator(".hit img").first).to_have_js_property("naturalWidth", 400)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".shown")).to_contain_text("renewCertificate(days_left=30)")
    assert page.locator("video").evaluate("video => video.currentTime") == pytest.approx(14, abs=1)


def test_the_transcript_seeks_follows_cites_and_downloads(page):
    page.locator(".card", has_text=MARKUP).click()
    expect(page.locator(".transcript")).to_contain_text("<b>everyone</b>")
    expect(page.locator(".transcript b")).to_have_text(["Ada", "Unknown speaker"])
    page.locator(".word", has_text="certificate").click()
    time_is(page, 9)
    page.keyboard.press("k")
    expect(page.locator(".word.now")).to_have_text("expired.")
    page.keyboard.press("k")
    page.get_by_text("Copy citation").click()
    expect(page.locator("#toast")).to_have_text("Citation copied")
    citation = page.evaluate("navigator.clipboard.readText()")
    assert citation.startswith("“The certificate expired.”") and citation.endswith("a.webm#t=8")
    page.locator(".slides button").first.click()
    time_is(page, 0)
    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="srt").click()
    assert "Ada: The certificate expired." in download.value.path().read_text()


def test_notes_corrections_the_filmstrip_and_facts_show(page, lasting):
    video = next(video.video_id for video in lasting.list_videos().videos if video.title == MARKUP)
    lasting.add_note(video, 15, 16, f"Seen {MARKUP}", "verified", frames=[15])
    lasting.correct_transcript(video, "morning", "evening")
    page.locator(".card", has_text=MARKUP).click()
    expect(page.locator(".cited")).to_have_js_property("naturalWidth", 960)
    page.get_by_text(f"Seen {MARKUP}").click()
    time_is(page, 15)
    for title in ("Corrections", "Filmstrip", "Silences"):
        page.get_by_text(title, exact=True).click()
    expect(page.locator("del")).to_contain_text("Good morning")
    expect(page.locator(".sheet")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("details", has_text="Silences").locator("li").first).to_be_visible(timeout=30_000)


@pytest.mark.parametrize(("title", "why"), [("gone", "not at hand"), ("archive", "cannot play")])
def test_a_source_that_cannot_be_played_shows_its_keyframes(page, title, why):
    page.locator(".card", has_text=title).click()
    expect(page.locator(".stage")).to_contain_text(why)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".shown")).to_have_text("Second of the lost slides")
    expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 960)


def test_the_server_needs_its_token_host_and_origin_and_only_reads(address):
    parts = urlsplit(address)

    def status(path, **headers):
        connection = http.client.HTTPConnection(parts.netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    listing = f"{parts.path}api/list_videos"
    assert parts.hostname == "127.0.0.1" and status(listing) == 200
    assert status("/api/list_videos") == status("/") == status(listing, Host="example.invalid") == 403
    assert status(listing, Origin="http://example.invalid") == 403
    assert status(f"{parts.path}api/delete_video?video_id=x") == 400 and status(f"{parts.path}..%2fserver.py") == 404
