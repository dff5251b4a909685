"""Store the library that the migration tests open, and record what its release answered.

It must run on the release that wrote format 1, so it is kept only to show how `format-1.tar.xz` was made:

    git archive e1f277e | tar -x -C OLD && cd OLD && uv run python -m tests.released.make_format_1 OUT.tar.xz
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

from testkit import making
from tests import clips
from tests.site import Site
from video_context import Library

HOME = Path("/tmp/format-1")
QUERIES = ["certificate expired", "Kubernetes", "three hundred", "項目", "why did the outage happen"]


def store_videos(library, media, site):
    def ingest(source, **options):
        return library.wait(library.ingest_video(source, **options).video_id).video_id

    talk = shutil.copy(making.DEMO, media / "talk.mp4")
    lines = [
        "<v Ada>We run it on cube or netties.",
        "<v Grace>We hired 300 people.",
        "Nobody is named here.",
        "這個項目的橋樑在三月開始通車",
    ]
    (media / "takes").mkdir()
    clips.numbered(media / "takes" / "take 1.mp4", 6, 25)
    clips.numbered(media / "takes" / "take 2.mp4", 4, "30000/1001")
    page = making.captioned(media / "page.mkv", ["The harbour opens at dawn."])
    site.pages["/page.mkv"], site.pages["/page.vtt"] = page.read_bytes(), page.with_suffix(".vtt").read_bytes()
    site.pages["/watch"] = '<title>Harbour</title><video src="/page.mkv"><track src="/page.vtt" srclang="en"></video>'
    ingest(media / "takes", whisper_fallback=True)
    return {
        "talk": ingest(talk, collection="Outages", pin=True),
        "meeting": ingest(making.captioned(media / "meeting.mkv", lines, title="Réunion"), collection="Outages"),
        "take 1": ingest(media / "takes" / "take 1.mp4"),
        "take 2": ingest(media / "takes" / "take 2.mp4"),
        "url": ingest(site.url("/watch?id=7&hdnts=exp=1~hmac=5ec2e75ec2e7"), collection="Web"),
        "deleted": ingest(making.captioned(media / "deleted.mkv", ["Only a note remembers this."])),
    }


def store_notes(library, ids):
    first = library.add_note(ids["talk"], 7, 13, "A certificate may be the cause", tags=["outage"])
    library.add_note(
        ids["talk"],
        7,
        13,
        "The cause was an expired certificate",
        "verified",
        "a certificate expired",
        frames=[8],
        tags=["outage", "TLS"],
        supersedes=first.note_id,
    )
    library.add_note(ids["url"], 0, 4, "Opening hours", "verified", "opens at dawn")
    library.add_note(ids["deleted"], 0, 4, "About a deleted video\nin two lines", "refuted")
    library.correct_transcript(ids["meeting"], "cube or netties", "Kubernetes")
    library.correct_transcript(ids["meeting"], speaker="Grace Hopper", was_speaker="Grace")
    library.correct_transcript(ids["talk"], speaker="Ada", start=0, end=7)
    library.get_facts(ids["talk"], "scene")
    library.delete_video(ids["deleted"])


def store_edits(library, ids):
    teaser = library.create_edit("teaser", [ids["take 1"], ids["take 2"]]).edit_id
    for ops in (
        [{"op": "split", "at": 2}, {"op": "volume", "gain_db": -3}],
        [{"op": "captions", "cues": [[0.5, 1.5, "One"], [3, 8, "Across a join"]]}],
        [{"op": "cut", "ranges": [[1, 1.4], [6.5, 7]]}, {"op": "fade", "clip_id": "c1.1", "fade_in": 0.4}],
        [{"op": "format", "width": 256, "height": 144, "fps": 30}],
        [{"op": "add", "query": "certificate expired", "video_id": ids["talk"], "at": 2}],
    ):
        library.apply_edit_ops(teaser, ops)
    library.undo_edit(teaser)
    library.undo_edit(teaser)
    tight = library.create_edit("tight", [ids["talk"]]).edit_id
    library.plan_cuts(tight, "silences", apply=True)
    library.plan_cuts(tight, "delete_words", ["overnight"], apply=True)
    library.undo_edit(tight)
    library.plan_cuts(tight, "captions", apply=True)
    library.apply_edit_ops(tight, [{"op": "add", "video_id": ids["url"]}])
    return [teaser, tight]


def states_of(library, edit):
    """The edit with all steps redone, and then after each undo."""
    while library.get_edit(edit).can_redo:
        library.undo_edit(edit, redo=True)
    states = [library.get_edit(edit).as_dict()]
    while states[-1]["can_undo"]:
        library.undo_edit(edit)
        states.append(library.get_edit(edit).as_dict())
    return states


def answers(library, ids, edits):
    kept = [video for name, video in ids.items() if name != "deleted"]
    return {
        "ids": ids,
        "listing": library.list_videos().as_dict(),
        "transcripts": {video: json.loads(library.render_transcript(video, "json"))["segments"] for video in kept},
        "notes": library.list_notes(history=True).as_dict()["notes"],
        "corrections": {video: library.list_corrections(video).as_dict() for video in kept},
        "searches": {query: library.search_videos(query, limit=1).as_dict()["hits"] for query in QUERIES},
        "frame": library.peek_frame(ids["talk"], 8, return_image=False).as_dict(),
        "scenes": library.get_facts(ids["talk"], "scene").as_dict(),
        "edits": {edit: library.get_edit(edit).as_dict() for edit in edits},
        "edit_states": {edit: states_of(library, edit) for edit in edits},
    }


def main(output):
    shutil.rmtree(HOME, ignore_errors=True)
    (media := HOME / "media").mkdir(parents=True)
    folders = {"cache_dir": HOME / "cache", "data_dir": HOME / "data", "models_dir": HOME / "models"}
    (HOME / "models").symlink_to(Library().settings.models_dir)  # Jobs record it, and it would name the user.
    with Site() as site, Library(**folders, max_cache_gb=7, allow_private_urls=True, asr_model="base") as library:
        ids = store_videos(library, media, site)
        store_notes(library, ids)
        edits = store_edits(library, ids)
        library.export_notes(HOME / "notes.jsonl")
        library.list_notes()
    shutil.rmtree(media)
    with tarfile.open(output, "w:xz") as archive:
        for name in ("cache", "data", "notes.jsonl"):
            archive.add(HOME / name, name, filter=lambda entry: None if "/workers" in entry.name else entry)
        with Library(**folders) as library:
            (HOME / "answers.json").write_text(json.dumps(answers(library, ids, edits), indent=1))
        archive.add(HOME / "answers.json", "answers.json")


if __name__ == "__main__":
    main(sys.argv[1])
