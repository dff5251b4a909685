"""A URL's answers, through yt-dlp. Nothing is downloaded until a stage asks for it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from video_context.core import limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Progress, Segment, standard_rate
from video_context.core.settings import Settings
from video_context.media import probe
from video_context.media.probe import Media
from video_context.sources import cookies, guard, javascript, recording, refusals, urls
from video_context.sources.captions import caption_tracks
from video_context.sources.captions.caption_tracks import CaptionTrack
from video_context.sources.captions.formats import EXTENSIONS

RETRIES = 3
_SILENCE_SECONDS = 20  # before a connection counts as stalled
_LOW_HEIGHT = 480  # below this, small text is lost
_NATIVE = "[protocol~='^(https?|m3u8(_native)?|http_dash_segments|ism|f4m)$']"  # fetched in this process, so guarded


class _Silent:
    """yt-dlp's messages hold whole URLs. Its failures also arrive as exceptions."""

    def debug(self, message: str) -> None: ...

    warning = error = debug


class Download:
    is_local = False
    timecode_seconds = 0.0

    def __init__(self, url: str, folder: Path, settings: Settings, progress: Progress) -> None:
        self._url, self._folder, self._settings, self._progress = url, folder, settings, progress
        self._files: dict[str, Media] = {}
        self.notes: list[str] = []
        self.captions_signature = ""
        self._no_streams: VideoContextError | None = None
        self._info = self._extract()
        self.entries = self._unpack()  # the URLs of a playlist; None for one video
        self.about = recording.from_info(self._info, urls.public(url))
        self.about = self.about.model_copy(
            update={
                "title": urls.public_title(self.about.title, url),
                "format": self._promised(),
                "language": self._original_language() or self.about.language,
            }
        )
        self.provider = str(self._info.get("extractor_key") or "generic").lower()
        if self._info.get("is_live") or self._info.get("live_status") in ("is_live", "is_upcoming"):
            raise VideoContextError("LIVE_NOT_SUPPORTED", "This is a live stream.", "Ingest it once it has ended.")
        probe.check_duration(self.about.duration or 0)

    @property
    def declared_duration(self) -> float | None:
        return self.about.duration

    def _extract(self) -> Any:
        """What the site says of the video. Its captions are worth having even where it offers no streams."""

        def extract(**options: Any) -> Any:
            with self._session(
                extract_flat="in_playlist", playlist_items=f":{limits.BATCH_VIDEOS + 1}", **options
            ) as ydl:
                return ydl.extract_info(urls.ITEM.sub("", self._url), download=False)

        try:
            return extract()
        except VideoContextError as error:
            if error.code not in ("YTDLP_FAILED", "NEEDS_COOKIES", "UNSUPPORTED_URL"):
                raise
            # Not at first, because this option turns the site's reason for a refusal into a warning.
            with suppress(VideoContextError):
                info = extract(ignore_no_formats_error=True)
                if info.get("subtitles") or info.get("automatic_captions"):
                    self._no_streams = error
                    return info
            raise

    def _original_language(self) -> str | None:
        """Of the audio that the site ranks first. Every dub has captions that are marked as original too."""
        tagged = [each for each in self._info.get("formats") or [] if each.get("language")]
        if not tagged:
            return None
        ranks = [each.get("language_preference") or -1 for each in tagged]
        first = {text.language_code(f["language"]) for f, rank in zip(tagged, ranks, strict=True) if rank == max(ranks)}
        return first.pop() if len(first) == 1 else None

    def _promised(self) -> MediaFormat | None:
        """What the site says that a download would be."""
        info = self._info
        if not (info.get("width") and info.get("height")):
            return None
        scale = min(1, self._settings.max_video_height / min(info["width"], info["height"]))
        width, height = (round(info[side] * scale) for side in ("width", "height"))
        return MediaFormat(
            width=width, height=height, rate=standard_rate(info.get("fps") or 30), sample_rate=48_000, channels=2
        )

    def _unpack(self) -> list[str] | None:
        if "entries" not in self._info:
            return None
        entries, page = list(filter(None, self._info["entries"])), urls.ITEM.sub("", self._url)
        linked = [entry.get("_type") in ("url", "url_transparent") for entry in entries]
        chosen = int(item[1]) if (item := urls.ITEM.search(self._url)) else 1 if linked == [False] else 0
        if 0 < chosen <= len(entries) and "entries" not in entries[chosen - 1]:
            self._info = entries[chosen - 1]
            return None

        def address(number: int, entry: dict[str, Any], is_link: bool) -> str:
            own = entry["url"] if is_link else entry.get("webpage_url")
            return str(own) if own and own != self._info.get("webpage_url") else f"{page}#item={number}"

        return [address(number, *pair) for number, pair in enumerate(zip(entries, linked, strict=True), 1)]

    @property
    def site_name(self) -> str | None:
        """The same for every URL of this video. A plain page has none, since its `id` is only a file name."""
        known = self.provider not in ("generic", "html5mediaembed") and not urls.ITEM.search(self._url)
        return urls.site_name(self.provider, str(self._info["id"])) if known else None

    def captions(self, language: str | None = None) -> list[CaptionTrack]:
        tracks = []
        for rank, (field, whose) in enumerate((("subtitles", "uploader's"), ("automatic_captions", "automatic"))):
            for tag, versions in (self._info.get(field) or {}).items():
                usable = [v for v in versions if v.get("ext") in EXTENSIONS and "tlang=" not in (v.get("url") or "")]
                if usable and tag != "live_chat":
                    best = min(usable, key=lambda version: EXTENSIONS.index(version["ext"]))
                    name, aside = f"the {whose} track ({text.clean(tag)[:40]})", "forced" in tag.lower()
                    tracks.append(CaptionTrack(name, text.language_code(tag), aside, rank, partial(self._read, best)))
        # An automatic track in another language than the spoken one is a machine translation.
        spoken = self.spoken_language(language)
        if not spoken and len({track.language for track in tracks if track.rank}) > 1:
            self.notes.append("The site does not say which of its automatic captions are the original. Give language.")
            return [track for track in tracks if not track.rank]
        return [track for track in tracks if not (track.rank and spoken and track.language != spoken)]

    def _read(self, version: dict[str, Any]) -> tuple[list[Segment], str | None]:
        path = self._folder / "captions"
        path.unlink(missing_ok=True)
        if version.get("data"):
            path.write_text(version["data"], "utf-8")
        else:
            with self._session(most_bytes=limits.CAPTION_BYTES) as ydl:
                ydl.dl(str(path), {"http_headers": self._info.get("http_headers"), **version}, subtitle=True)
        return caption_tracks.read_file(path)

    def spoken_language(self, wanted: str | None) -> str | None:
        if wanted and any(text.language_code(f.get("language")) == wanted for f in self._info.get("formats") or []):
            return wanted
        originals = [tag for tag in self._info.get("automatic_captions") or {} if tag.endswith("-orig")]
        return self.about.language or (text.language_code(originals[0]) if len(originals) == 1 else None)

    def sound(self, language: str | None) -> Media:
        return self._fetch(
            f"ba{_NATIVE}[language^={language}]/" * bool(language) + f"ba{_NATIVE}/b{_NATIVE}/b*{_NATIVE}"
        )

    def picture(self) -> Media:
        return self._fetch(f"bv*{_NATIVE}/b*{_NATIVE}")

    def _fetch(self, selector: str) -> Media:
        if self._no_streams:
            raise self._no_streams
        wanted = self._settings.max_video_height
        with self._session(format=selector, format_sort=["lang", f"res:{wanted}", "vcodec:h264"]) as ydl:
            chosen = ydl.process_ie_result(ydl.sanitize_info(self._info, remove_private_keys=True), download=False)
            if chosen["format_id"] in self._files:
                return self._files[chosen["format_id"]]
            size = chosen.get("filesize") or 0
            limits.check("The download's size in bytes", size, limits.DOWNLOAD_BYTES, "Lower VCM_MAX_VIDEO_HEIGHT.")
            path = self._folder / f"download-{len(self._files)}"
            if not ydl.dl(str(path), chosen)[0]:
                raise VideoContextError("NETWORK", "The download broke off.", "Ingest again.")
        media = self._files[chosen["format_id"]] = probe.probe(path)
        duration, shortfall = probe.measure(media)
        if shortfall:
            self.notes.append(shortfall)
        if 0 < media.shorter_side < min(_LOW_HEIGHT, wanted):
            self.notes.append(
                f"The site gave only {media.shorter_side}p, so small text may be missed. "
                "YTDLP_COOKIES_FILE or a newer yt-dlp may get more."
            )
        measured = round(max(duration, self.about.duration or 0), 3)
        found = probe.presentation(media, None)
        form = (self.about.format or MediaFormat()).model_copy(
            update={name: getattr(found, name) for name in found.model_fields_set}
        )
        facts = {"duration": measured, "chapters": self.about.chapters or media.chapters, "format": form}
        self.about = self.about.model_copy(update=facts)
        return media

    @contextmanager
    def _session(self, most_bytes: int = limits.DOWNLOAD_BYTES, **options: Any) -> Iterator[Any]:
        os.environ["YTDLP_NO_PLUGINS"] = "1"
        from yt_dlp import YoutubeDL

        def report(state: dict[str, Any]) -> None:
            done, total = state.get("downloaded_bytes") or 0, state.get("total_bytes") or 0
            limits.check("The download's size in bytes", max(done, total), most_bytes, "Ingest a smaller copy.")
            self._progress(done / max(total or state.get("total_bytes_estimate") or 0, done, 1))

        pause: Callable[..., float] = lambda n: min(0.5 * 2**n, 4)  # noqa: E731
        runtime = javascript.find_runtime(self._settings)
        defaults = {
            "logger": _Silent(),
            "noprogress": True,
            "noplaylist": True,
            "cachedir": str(self._folder / "yt-dlp"),
            "format": "b*",
            "socket_timeout": min(_SILENCE_SECONDS, self._settings.stall_seconds / 8),
            "retries": RETRIES,
            "fragment_retries": RETRIES,
            "retry_sleep_functions": {"http": pause, "fragment": pause, "extractor": pause},
            "skip_unavailable_fragments": False,
            "hls_prefer_native": True,
            "ffmpeg_location": str(self._folder / "none"),  # FFmpeg would fetch URLs past the guard.
            "js_runtimes": {runtime[0]: {"path": runtime[1]}} if runtime else {},
            "cookiefile": cookies.private_copy(self._settings.cookies_file),
            "progress_hooks": [report],
        }
        trusted = self._settings.allow_private_urls
        try:
            with nullcontext() if trusted else guard.public_only(), YoutubeDL(defaults | options) as ydl:
                if not trusted:
                    guard.check_host(urlsplit(self._url).hostname or "", resolve=True)
                    ydl._request_director.handlers.pop("CurlCFFI", None)  # It opens its sockets outside Python.
                yield ydl
        except Exception as error:
            raise refusals.coded(error, self._url) from None
