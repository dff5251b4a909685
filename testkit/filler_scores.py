"""How well fillers are found in the public meeting recordings."""

import json

from video_context.extractors.speech.fillers import is_filler


def score_fillers(library, folder):
    """A filler is found if a cut covers half of it. A cut is right if it covers no half of another word."""
    found, right = [], []
    for references in (folder / "fillers" / "references.jsonl", folder / "speakers" / "references.jsonl"):
        for clip in map(json.loads, references.read_text().splitlines()):
            video = library.wait(
                library.ingest_video(references.with_name(clip["file"]), embed=False).video_id
            ).video_id
            before = library.get_transcript(video).text
            plan = library.plan_cuts(library.create_edit(video_ids=[video]).edit_id, "fillers")
            assert library.get_transcript(video).text == before
            cuts = [cut for cut in plan.cuts if cut.reason == "filler"]

            def covers(cut, word):
                return (
                    min(cut.end_seconds, word["end"]) - max(cut.start_seconds, word["start"])
                    >= (word["end"] - word["start"]) / 2
                    > 0
                )

            said = [word for word in clip["words"] if is_filler(word["word"], "en")]
            found += [any(covers(cut, word) for cut in cuts) for word in said]
            for cut in cuts:
                hit = [word for word in said if cut.start_seconds < word["end"] and cut.end_seconds > word["start"]]
                others = [
                    word
                    for word in clip["words"]
                    if word not in said and word["speaker"] in {w["speaker"] for w in hit}
                ]
                right.append(bool(hit) and not any(covers(cut, word) for word in others))
    return sum(found) / len(found), sum(right) / max(1, len(right)), len(found), len(right)
