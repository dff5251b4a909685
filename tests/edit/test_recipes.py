import json
import shutil

import pytest
import srt

from testkit import making
from testkit.client import connect
from testkit.speech_scores import error_rate, words
from tests.clips import edited, pages_of, rendered
from tests.conftest import ingest, refused, run, said
from video_context.core.records import Word
from video_context.extractors.speech import fillers
from video_context.mcp import server


@pytest.fixture(scope="module")
def video(lasting):
    return ingest(lasting, making.DEMO).video_id


def transcript_of_render(library, edit, path):
    rendered(library, edit, path)
    return said(library, ingest(library, path, visual=False, embed=False).video_id)


def test_cutting_silences_loses_no_word_and_is_one_undo_step(lasting, video, tmp_path):
    edit = lasting.create_edit(video_ids=[video]).edit_id
    plan = lasting.plan_cuts(edit, "silences")
    assert not plan.applied and plan.seconds_saved > 3 and lasting.get_edit(edit).revision == 1
    spoken = lasting.get_facts(video, "word").facts
    assert not any(
        cut.start_seconds < w.end_seconds and cut.end_seconds > w.start_seconds for cut in plan.cuts for w in spoken
    )
    applied = [lasting.plan_cuts(edit, "silences", apply=True, idempotency_key="k") for _ in range(2)]
    assert applied[0] == applied[1] and applied[0].cuts == plan.cuts
    assert error_rate(said(lasting, video), transcript_of_render(lasting, edit, tmp_path / "out.mp4")) < 0.04
    assert lasting.undo_edit(edit).clip_count == 1


def test_a_long_plan_comes_in_pages_over_mcp_and_whole_in_python(lasting, video):
    edit = lasting.apply_edit_ops(lasting.create_edit().edit_id, [{"op": "add", "video_id": video}] * 50).edit_id
    whole = lasting.plan_cuts(edit, "silences").as_dict()
    with connect(server.create(lambda: lasting)) as call:
        pages = pages_of(call, "plan_cuts", edit_id=edit, recipe="silences")
    assert [cut for page in pages for cut in page["cuts"]] == whole["cuts"]
    assert {page["cut_count"] for page in pages} == {len(whole["cuts"])}


def test_deleting_and_keeping_words(lasting, video, tmp_path):
    edit = lasting.create_edit(video_ids=[video]).edit_id
    lasting.plan_cuts(
        edit,
        "keep_words",
        ["We now renew everything automatically, a whole month before the deadline", "thank you"],
        apply=True,
    )
    (cut,) = lasting.plan_cuts(edit, "delete_words", ["automatically"], apply=True).cuts
    assert (cut.reason, cut.words) == ("deleted", "automatically,")
    expected = words("We now renew everything a whole month before the deadline. Thank you.")
    assert words(transcript_of_render(lasting, edit, tmp_path / "out.wav")) == expected
    assert lasting.render_edit(edit, tmp_path / "out.wav").check.passed
    with refused("INVALID_ARGUMENT", "not said in this edit"):
        lasting.plan_cuts(edit, "delete_words", ["certificate"])
    lasting.plan_cuts(edit, "captions", apply=True)
    lasting.export_edit(edit, tmp_path / "a.srt")
    cues = list(srt.parse((tmp_path / "a.srt").read_text()))
    assert words(" ".join(cue.content for cue in cues)) == expected and cues[0].start.total_seconds() < 0.3
    assert cues[-1].end.total_seconds() <= lasting.get_edit(edit).duration_seconds


@pytest.mark.parametrize(
    ("language", "sentence", "kept"),
    [
        ("en", "Um, so I I think we were uh we were th- thinking", "so I think we were thinking"),
        (
            "en",
            "He said that that was very very good in the ER, umm, 20 20",
            "He said that that was very very good in the ER, 20 20",
        ),
        ("en", "Go on. Go on with pre- and post-war art", "Go on. Go on with pre- and post-war art"),
        ("de", "Ähm, er kommt um acht", "er kommt um acht"),
        ("xx", "um er", "um er"),
    ],
)
def test_fillers_and_false_starts_go_by_the_language(language, sentence, kept):
    spoken = [Word(index / 2, index / 2 + 0.4, f" {word}") for index, word in enumerate(sentence.split())]
    gone = {index for low, high, _ in fillers.find_disfluencies(spoken, language) for index in range(low, high)}
    assert "".join(word.text for index, word in enumerate(spoken) if index not in gone).strip() == kept


@pytest.mark.long
def test_fillers_that_whisper_left_out_are_found_and_the_transcript_keeps_its_words(lasting, shared):
    from testkit.filler_scores import score_fillers

    recall, precision = score_fillers(lasting, shared / "speech")[:2]
    assert recall >= 0.5 and precision >= 0.8  # 5 of 10 fillers, and 5 of 6 cuts


@pytest.mark.slow
def test_half_of_a_meetings_fillers_are_cut_and_nothing_else(lasting, shared):
    """The truth is AMI's own transcript, of the clip with the most fillers."""
    folder = shared / "speech" / "fillers"
    clips = map(json.loads, (folder / "references.jsonl").read_text().splitlines())
    (clip,) = (each for each in clips if each["file"] == "trn09.wav")
    truth = [word for word in clip["words"] if word["word"].lower() in ("um", "uh")]
    edit = lasting.create_edit(video_ids=[ingest(lasting, folder / clip["file"], embed=False).video_id]).edit_id
    cuts = [cut for cut in lasting.plan_cuts(edit, "fillers").cuts if cut.reason == "filler"]

    def covers_half(cut, word):
        overlap = min(cut.end_seconds, word["end"]) - max(cut.start_seconds, word["start"])
        return overlap >= (word["end"] - word["start"]) / 2

    assert len(truth) == 4 and sum(any(covers_half(cut, word) for cut in cuts) for word in truth) >= 2
    assert all(any(covers_half(cut, word) for word in truth) for cut in cuts)


@pytest.mark.slow
def test_tighten_takes_a_folder_of_takes_in_order_and_reuses_finished_work(lasting, tmp_path):
    (takes := tmp_path / "takes").mkdir()
    making.ffmpeg("-t 7 -i", making.DEMO, takes / "take 2.mp4")
    making.ffmpeg("-ss 20 -i", making.DEMO, takes / "take 10.mp4")
    plan = json.loads(run(lasting, "tighten", takes, "--dry-run", "--json").stdout)
    assert plan["seconds_saved"] > 1 and plan["edit_id"] not in lasting.get_edit().edits
    found = lasting.search_videos("greeting", str(takes))
    assert found.hits and not found.semantic_search.note
    command = "tighten", takes, "-o", (out := tmp_path / "out.mp4"), "--captions"
    assert "no problems" in run(lasting, *command).stdout
    assert words(out.with_suffix(".srt").read_text().split("\n")[2])[:2] == ["good", "morning"]
    stamp = out.stat().st_mtime_ns
    assert run(lasting, *command).returncode == 0 and out.stat().st_mtime_ns == stamp
    assert (
        run(lasting, "tighten", takes, "-o", tmp_path / "cut.edl").returncode == 0
        and "take 10.mp4" in (tmp_path / "cut.edl").read_text()
    )


def test_a_supercut_has_every_mention(lasting, video, tmp_path):
    done = run(
        lasting,
        "supercut",
        "month",
        shutil.copy(making.DEMO, tmp_path),
        "--margin-seconds",
        0.3,
        "-o",
        out := tmp_path / "out.mp4",
        "--json",
    )
    assert json.loads(done.stdout)["duration_seconds"] < 4
    assert words(said(lasting, ingest(lasting, out, visual=False).video_id)).count("month") == 2


def test_a_supercut_of_words_that_are_never_said_says_so(lasting, video):
    edit = lasting.create_edit().edit_id
    assert lasting.plan_cuts(edit, "supercut", ["month"], video_id=video).warnings == []
    (warning,) = lasting.plan_cuts(edit, "supercut", ["expiring certificates"], video_id=video).warnings
    assert "'expiring certificates' is never said" in warning


def test_a_cut_through_a_word_fails_the_check(lasting, video, tmp_path):
    word = next(fact for fact in lasting.get_facts(video, "word").facts if fact.text == "certificate")
    edit = edited(lasting, [(video, 0, (word.start_seconds + word.end_seconds) / 2)])
    (problem,) = rendered(lasting, edit, tmp_path / "out.wav").check.problems
    assert problem.kind == "cut_off" and "'certificate'" in problem.detail


@pytest.mark.slow
def test_a_real_word_keeps_the_syllable_that_whisper_gave_to_the_next(lasting, shared):
    """The word before the quote sounds until 6.40 s, and the quote starts at 6.88 s."""
    take = ingest(lasting, shared / "recordings" / "takes" / "take4.mp4", visual=False, embed=False).video_id
    edit = lasting.create_edit(video_ids=[take]).edit_id
    (cut,) = lasting.plan_cuts(edit, "delete_words", ["and join our Discord"]).cuts
    assert 6.44 < cut.start_seconds < 6.88
