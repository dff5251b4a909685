"""A video at a URL, as a `Recording`. No stream is downloaded until a stage asks for it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from video_context.core import limits, text
from video_context.core.errors import VideoContextError
from video_context.core.records import MediaFormat, Metadata, Progress
from video_context.core.settings import Settings
from video_context.media import probe
from video_context.media.probe import Media
from video_context.sources import address_guard, cookies, javascript, site_errors, urls, video_info, ytdlp_adapter
from video_context.sources.captions import caption_tracks
from video_context.sources.captions.caption_tracks import CaptionTrack, TrackContent
from video_context.sources.sidecars import CAPTION_EXTENSIONS
from video_context.sources.ytdlp_adapter import Info

logger = logging.getLogger(__name__)

_UPLOADED_RANK = 0
_AUTOMATIC_RANK = 1


@dataclass(frozen=True)
class DownloadParameters:
    """When a download counts as stalled, or as too small."""

    timeout_seconds: float = 20  # of silence, after which a connection counts as stalled
    timeouts_per_stall: int = 8  # must fit into VCM_STALL_SECONDS, so that the retries end before the job is given up
    low_height: int = 480  # pixels; below this, small text is lost


PARAMETERS = DownloadParameters()


class Download:
    """A video or a playlist on a site. Creating one asks the site for its description.

    `entries` holds the URLs of a playlist, and is None for one video. `provider` names the site.
    """

    is_local = False
    timecode_seconds = 0.0

    def __init__(self, url: str, folder: Path, settings: Settings, progress: Progress) -> None:
        self._url = url
        self._folder = folder
        self._settings = settings
        self._progress = progress
        self._downloaded: dict[str, Media] = {}  # by the stream's id
        self._no_streams_error: VideoContextError | None = None
        self.notes: list[str] = []
        self.captions_signature = ""

        page = self._describe_page()
        video = video_info.single_video(page, url)
        self._info = page if video is None else video
        self.entries = video_info.playlist_urls(page, url) if video is None else None
        self.about = self._metadata()
        self.provider = str(self._info.get("extractor_key") or "generic").lower()
        if video_info.is_live(self._info):
            raise VideoContextError("LIVE_NOT_SUPPORTED", "This is a live stream.", "Ingest it once it has ended.")
        probe.check_duration(self.about.duration or 0)

    @property
    def declared_duration(self) -> float | None:
        """The length in seconds that the site gives, or that a download has shown."""
        return self.about.duration

    @property
    def site_name(self) -> str | None:
        """A name that every URL of this video shares. A plain page has none, since its `id` is only a file name."""
        if self.provider in ("generic", "html5mediaembed") or urls.ITEM.search(self._url):
            return None
        return urls.site_name(self.provider, str(self._info["id"]))

    def captions(self, language: str | None = None) -> list[CaptionTrack]:
        """Return the site's caption tracks, without those that are machine translations."""
        uploaded = self._caption_tracks("subtitles", "uploader's", _UPLOADED_RANK)
        automatic = self._caption_tracks("automatic_captions", "automatic", _AUTOMATIC_RANK)
        # An automatic track in another language than the spoken one is a machine translation.
        spoken = self.spoken_language(language)
        if spoken:
            automatic = [track for track in automatic if track.language == spoken]
        elif len({track.language for track in automatic}) > 1:
            self.notes.append("The site does not say which of its automatic captions are the original. Give language.")
            automatic = []
        logger.debug(
            "The spoken language is %s, which leaves %d uploaded and %d automatic caption tracks.",
            spoken or "unknown",
            len(uploaded),
            len(automatic),
        )
        return uploaded + automatic

    def spoken_language(self, wanted: str | None) -> str | None:
        """Return the wanted language if the site has audio in it, and else the original one, if that is known."""
        if wanted and video_info.has_audio_in(self._info, wanted):
            return wanted
        if self.about.language:
            return self.about.language
        originals = [tag for tag in self._info.get("automatic_captions") or {} if tag.endswith("-orig")]
        return text.language_code(originals[0]) if len(originals) == 1 else None

    def sound(self, language: str | None) -> Media:
        """Download the best audio, in that language if the site has it, and return the file."""
        return self._fetch_stream(ytdlp_adapter.audio_selector(language))

    def picture(self) -> Media:
        """Download the video stream that best fits VCM_MAX_VIDEO_HEIGHT, and return the file."""
        return self._fetch_stream(ytdlp_adapter.video_selector())

    def _describe_page(self) -> Info:
        """Return the site's description. A video's captions are worth having even where it offers no streams."""
        try:
            return self._extract_info(allow_no_streams=False)
        except VideoContextError as error:
            if error.code not in ("YTDLP_FAILED", "NEEDS_COOKIES", "UNSUPPORTED_URL"):
                raise
            # This is not tried first, because it turns the site's reason for a refusal into a warning.
            with suppress(VideoContextError):
                info = self._extract_info(allow_no_streams=True)
                if info.get("subtitles") or info.get("automatic_captions"):
                    logger.debug("The site offers no streams (%s), but has captions, which are used.", error.code)
                    self._no_streams_error = error
                    return info
            raise

    def _extract_info(self, allow_no_streams: bool) -> Info:
        # One entry more than the limit shows that a playlist is too long.
        with self._session(ytdlp_adapter.listing_options(limits.BATCH_VIDEOS + 1, allow_no_streams)) as session:
            return session.extract_info(urls.ITEM.sub("", self._url))

    def _metadata(self) -> Metadata:
        metadata = video_info.metadata(self._info, default_title=urls.public(self._url))
        return metadata.model_copy(
            update={
                "title": urls.public_title(metadata.title, self._url),
                "format": video_info.expected_format(self._info, self._settings.max_video_height),
                "language": video_info.original_language(self._info) or metadata.language,
            }
        )

    def _caption_tracks(self, field: str, origin: str, rank: int) -> list[CaptionTrack]:
        """Return a track for each language in one field of the description, in the richest format on offer."""
        tracks = []
        for tag, files in (self._info.get(field) or {}).items():
            # YouTube marks a translation with the parameter tlang.
            usable = [
                file
                for file in files
                if file.get("ext") in CAPTION_EXTENSIONS and "tlang=" not in (file.get("url") or "")
            ]
            if not usable or tag == "live_chat":
                continue
            richest = min(usable, key=lambda file: CAPTION_EXTENSIONS.index(file["ext"]))
            tracks.append(
                CaptionTrack(
                    name=f"the {origin} track ({text.clean(tag)[:40]})",
                    language=text.language_code(tag),
                    is_secondary="forced" in tag.lower(),
                    rank=rank,
                    read=partial(self._fetch_captions, richest),
                )
            )
        return tracks

    def _fetch_captions(self, track: Info) -> TrackContent:
        path = self._folder / "captions"
        path.unlink(missing_ok=True)
        if track.get("data"):
            path.write_text(track["data"], "utf-8")
        else:
            with self._session({}, most_bytes=limits.CAPTION_BYTES) as session:
                session.download_captions(self._info, track, path)
        return caption_tracks.read_file(path)

    def _fetch_stream(self, selector: str) -> Media:
        if self._no_streams_error:
            raise self._no_streams_error
        with self._session(ytdlp_adapter.stream_options(selector, self._settings.max_video_height)) as session:
            stream = session.select_stream(self._info)
            stream_id = stream["format_id"]
            if stream_id in self._downloaded:
                return self._downloaded[stream_id]
            size = stream.get("filesize") or 0
            logger.debug(
                "The chosen stream has the height %s, the language %r and %s bytes.",
                stream.get("height"),
                stream.get("language"),
                size or "an unknown number of",
            )
            limits.check("The download's size in bytes", size, limits.DOWNLOAD_BYTES, "Lower VCM_MAX_VIDEO_HEIGHT.")
            path = self._folder / f"download-{len(self._downloaded)}"
            if not session.download_stream(stream, path):
                raise VideoContextError("NETWORK", "The download broke off.", "Ingest again.")
        media = probe.probe(path)
        self._downloaded[stream_id] = media
        self._update_metadata(media)
        return media

    def _update_metadata(self, media: Media) -> None:
        """Replace what the site claimed with what a downloaded file shows, and note what the file lacks."""
        duration, shortfall = probe.measure(media)
        if shortfall:
            self.notes.append(shortfall)
        if 0 < media.shorter_side < min(PARAMETERS.low_height, self._settings.max_video_height):
            self.notes.append(
                f"The site gave only {media.shorter_side}p, so small text may be missed. "
                "YTDLP_COOKIES_FILE or a newer yt-dlp may get more."
            )
        measured = probe.presentation(media, None)
        media_format = (self.about.format or MediaFormat()).model_copy(
            update={name: getattr(measured, name) for name in measured.model_fields_set}
        )
        self.about = self.about.model_copy(
            update={
                "duration": round(max(duration, self.about.duration or 0), 3),
                "chapters": self.about.chapters or media.chapters,
                "format": media_format,
            }
        )

    @contextmanager
    def _session(
        self, extra_options: dict[str, Any], most_bytes: int = limits.DOWNLOAD_BYTES
    ) -> Iterator[ytdlp_adapter.Session]:
        """Open yt-dlp under the address guard, unless that is switched off, and give its failures their codes."""

        def report(transfer: ytdlp_adapter.Transfer) -> None:
            known_bytes = max(transfer.done_bytes, transfer.total_bytes)
            limits.check("The download's size in bytes", known_bytes, most_bytes, "Ingest a smaller copy.")
            expected_bytes = max(transfer.total_bytes or transfer.estimated_bytes, transfer.done_bytes, 1)
            self._progress(transfer.done_bytes / expected_bytes)

        settings = self._settings
        options = ytdlp_adapter.SessionOptions(
            folder=self._folder,
            guarded=not settings.allow_private_urls,
            timeout_seconds=min(PARAMETERS.timeout_seconds, settings.stall_seconds / PARAMETERS.timeouts_per_stall),
            javascript_runtime=javascript.find_runtime(settings),
            cookies=cookies.private_copy(settings.cookies_file),
        )
        try:
            with ExitStack() as stack:
                if options.guarded:
                    stack.enter_context(address_guard.public_only())
                    address_guard.check_host(urlsplit(self._url).hostname or "", resolve=True)
                yield stack.enter_context(ytdlp_adapter.open_session(options, report, extra_options))
        except Exception as error:
            raise site_errors.translate(error, self._url) from None
