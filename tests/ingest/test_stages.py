"""Planning, versions and shared decodes."""

import json
import math
import os
import shutil
import sys
import types

import numpy as np
import pytest

from testkit import making
from tests.conftest import refused
from tests.in_process import ingest_here, jobs_run_in
from video_context import VideoContextError
from video_context.core.records import Event
from video_context.ingest import measuring, planner, shared_sound
from video_context.ingest.registry import STAGES
from video_context.ingest.stage import EventStage
from video_context.media import audio, container
from video_context.media.container import Damage
from video_context.sources import local
from video_context.store import events, job_queue, stage_results


@pytest.fixture
def talk(tmp_path):
    """It has captions, a tone and a slide."""
    slides = making.slideshow(tmp_path / "slides.mp4", [["Herons wade in the shallows"]], each=2)
    making.ffmpeg("-i", slides, "-f lavfi -i sine=d=2 -c:v copy", path := tmp_path / "talk.mp4")
    path.with_suffix(".vtt").write_text(making.vtt([(0, 2, "The heron waits for a fish.")]))
    return path


@pytest.fixture
def ran(monkeypatch):
    """The names of the stages whose `extract` has been called since the list was last cleared."""
    names = []
    for stage in STAGES.values():

        def extract(media, inputs, stage=stage, original=stage.extract):
            names.append(stage.name)
            return original(media, inputs)

        monkeypatch.setattr(stage, "extract", extract)
    return names


def ingest(library, path, **options):
    return ingest_here(library, path, visual=True, whisper_fallback=False, **options)


def measure(library, path, *stages):
    context = library.context
    with jobs_run_in(library.context), pytest.raises(VideoContextError) as waiting:
        measuring.ensure(context, [context.use_video(str(path))], list(stages), 0)
    assert (waiting.value.code, waiting.value.retryable) == ("STAGE_NOT_READY", True)


def add_stage(monkeypatch, stage_name, find, **declared):
    stage = type(stage_name, (EventStage,), {"name": stage_name, "find_events": staticmethod(find), **declared})()
    monkeypatch.setitem(STAGES, stage_name, stage)


def found(library, path, kind):
    return events.within(library.context.db, library.context.use_video(str(path)).key, kind, (0, math.inf))


def test_every_stage_comes_after_those_that_it_depends_on():
    stages = list(STAGES.values())
    for index, stage in enumerate(stages):
        assert set(stage.requires + stage.uses) <= set(STAGES)
        assert not [later.name for later in stages[index:] if stage.depends_on(later)]


def test_the_transcript_is_embedded_before_the_screen_is_read_and_picture_stages_run_together():
    groups = planner.passes([STAGES[name] for name in ("speech", "screen", "scenes", "levels", "vectors")])
    assert [[stage.name for stage in group] for group in groups] == [
        ["speech"],
        ["levels"],
        ["vectors"],
        ["screen", "scenes"],
        ["vectors"],
    ]


def test_a_better_stage_redoes_only_itself_and_what_depends_on_it(library, talk, ran, monkeypatch):
    ingest(library, talk)
    measure(library, talk, "levels", "scenes")

    def after_raising(name):
        monkeypatch.setattr(STAGES[name], "version", STAGES[name].version + 1)
        ran.clear()
        stages = ingest(library, talk).capabilities.stages
        assert library.ingest_video(talk, whisper_fallback=False).cached
        return list(ran), stages

    assert after_raising("vectors") == (["vectors"], ["speech", "screen", "scenes", "levels", "vectors"])
    assert after_raising("screen") == (["screen", "vectors"], ["speech", "screen", "scenes", "levels", "vectors"])
    assert after_raising("speech") == (["speech", "vectors"], ["speech", "screen", "scenes", "vectors"])
    assert after_raising("scenes")[0] == []  # until it is asked for
    measure(library, talk, "levels", "scenes")
    assert ran == ["levels", "scenes"] and library.get_facts(talk, "scene", wait_seconds=0).total == 1
    assert {hit.kind for hit in library.search_videos("heron").hits} == {"speech", "screen"}


def test_a_forced_ingest_has_the_scenes_measured_again(library, talk):
    ingest(library, talk, embed=False)
    measure(library, talk, "scenes")
    assert ingest(library, talk, embed=False, force=True).capabilities.stages == ["speech", "screen"]


def test_measuring_a_copy_keeps_the_title_and_the_chapters(library, talk, tmp_path):
    chapters = [{"start_time": 0, "title": "Wading"}]
    talk.with_suffix(".info.json").write_text(json.dumps({"title": "Herons", "chapters": chapters}))
    video = ingest(library, talk, embed=False).video_id
    copy = shutil.copy(talk, tmp_path / "copy.mp4")
    assert library.ingest_video(copy, embed=False, whisper_fallback=False).cached
    measure(library, copy, "scenes")
    overview = library.get_video_timeline(video)
    assert (overview.title, [chapter.title for chapter in overview.chapters]) == ("Herons", ["Wading"])


def test_the_stages_of_a_job_decode_the_picture_once_and_the_sound_once(library, talk, monkeypatch):
    def count_frames(media, video):
        yield Event(0, 2, score=sum(1 for _ in media.picture.frames()), box=(0, 0.25, 0.5, 1), track=7)

    def count_samples(media, video):
        yield Event(0, 2, score=sum(map(len, media.sound_for(video).sound())))

    add_stage(monkeypatch, "frames", count_frames, reads="picture")
    add_stage(monkeypatch, "samples", count_samples, reads="sound", requires=("levels",))
    ingest(library, talk, embed=False)
    decoded = {"video": 0, "audio": 0}
    decode = container.decode

    def counting(stream, packet, damage):
        for frame in decode(stream, packet, damage):
            decoded[stream.type] += frame.samples / frame.sample_rate if stream.type == "audio" else 1
            yield frame

    for module in list(sys.modules.values()):
        if getattr(module, "__name__", "").startswith("video_context.media") and getattr(module, "decode", 0) is decode:
            monkeypatch.setattr(module, "decode", counting)
    list(audio.read_channels(talk, [audio.AlignedStream(1)], 0, math.inf, Damage()))  # which also probes for timecode
    decoded["audio"] = 0
    measure(library, talk, "scenes", "frames", "samples")
    assert found(library, talk, "frames") == [Event(0, 2, None, 10, (0, 0.25, 0.5, 1), 7)]
    assert found(library, talk, "samples")[0].score == pytest.approx(2 * audio.RATE, rel=0.02)
    assert decoded == {"video": 10, "audio": pytest.approx(2, rel=0.05)}


def test_a_stage_that_fails_costs_only_its_own_result_and_is_tried_again(library, talk, monkeypatch):
    def fail(media, video):
        next(media.picture.frames())
        raise ValueError("no luck")

    add_stage(monkeypatch, "unlucky", fail, reads="picture")
    add_stage(monkeypatch, "dependent", lambda media, video: [], reads="nothing", requires=("unlucky",))
    video = ingest(library, talk, embed=False).video_id
    measure(library, talk, "scenes", "dependent")
    context = library.context
    assert set(stage_results.versions(context.db, context.use_video(video).key)) == {"speech", "screen", "scenes"}
    status = library.get_ingest_status(video)
    assert (status.error, status.notes) == (None, [])
    with refused("UNSUPPORTED_MEDIA", "no luck"):
        measuring.ensure(context, [context.use_video(video)], ["dependent"], 0)
    measure(library, talk, "dependent")


def test_a_video_has_a_job_of_each_kind_and_they_run_in_order(library, talk, ran):
    context = library.context
    with jobs_run_in(library.context):
        video = library.ingest_video(talk, whisper_fallback=False, visual=False, embed=False).video_id
        with refused("STAGE_NOT_READY", "being measured"):
            library.get_facts(video, "loudness", wait_seconds=0)
        library.repair_embeddings(video)
        assert [job.kind for job in job_queue.for_subject(context.db, video)] == ["ingest", "measure", "repair"]
        assert job_queue.ready_count(context.db, context.cluster_slot) == 1
    assert ran == ["speech", "levels", "vectors"]
    assert [job.state for job in job_queue.for_subject(context.db, video)] == ["done"] * 3


@pytest.mark.parametrize("free_bytes", [10**12, 0])
def test_shared_sound_is_the_same_for_each_reader_however_far_the_others_read(tmp_path, monkeypatch, free_bytes):
    making.ffmpeg("-f lavfi -i anoisesrc=d=17:seed=1 -ac 2", path := tmp_path / "noise.wav")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=free_bytes))
    arguments = path, [audio.AlignedStream(0)], 0, math.inf, Damage()
    expected = np.concatenate(list(audio.read_channels(*arguments)))
    shared = shared_sound.SharedSound(tmp_path)
    next(shared.read_channels(*arguments))
    for _ in range(2):
        assert np.array_equal(np.concatenate(list(shared.read_channels(*arguments))), expected)
    assert bool(list(tmp_path.glob("*.f32"))) == bool(free_bytes)


def test_what_failed_or_was_stopped_before_an_ingest_is_not_held_against_it(library, talk):
    with jobs_run_in(library.context):
        video = library.ingest_video(talk, whisper_fallback=False).video_id
        with refused("STAGE_NOT_READY", "being measured"):
            library.get_facts(video, "loudness", wait_seconds=0)
        library.stop_ingest(video)
    assert ingest(library, talk).error is None
    measure(library, talk, "levels")
    with jobs_run_in(library.context):
        library.repair_embeddings(video, force=True)
        library.stop_ingest(video)
    assert library.get_ingest_status(video).error.retryable
    again = library.ingest_video(talk, whisper_fallback=False)
    assert (again.cached, again.stage, again.error) == (True, "done", None)


def test_a_measurement_that_an_older_worker_made_is_not_waited_for_again(library, talk, monkeypatch):
    video = ingest(library, talk, embed=False).video_id
    monkeypatch.setattr(STAGES["levels"], "version", 2)  # The worker, in its own process, still has version 1.
    with refused("STAGE_NOT_READY", "older release") as caught:
        library.get_facts(video, "loudness")
    assert not caught.value.retryable


def test_a_job_whose_video_becomes_a_playlist_ends(open_library, site):
    site.pages["/feed.xml"] = (
        f"<rss><channel><title>Feed</title><item><link>{site.url('/a.mp4')}</link></item><item><link>{site.url('/b.mp4')}</link></item></channel></rss>"
    )
    library = open_library(allow_private_urls=True)
    with jobs_run_in(library.context):
        batch = library.ingest_video(site.url("/feed.xml")).video_id
        with refused("STAGE_NOT_READY", "being measured"):
            library.get_facts(batch, "loudness", wait_seconds=0)
    status = library.get_ingest_status(batch)
    assert (status.running, status.batch.total) == (False, 2)


def test_a_duplicate_hands_all_of_its_jobs_to_the_original(library, talk):
    os.truncate(talk, local.WHOLE_HASH_BYTES + 1000)
    original = ingest(library, talk, embed=False).video_id
    with jobs_run_in(library.context):
        copy = library.ingest_video(shutil.copy(talk, talk.with_name("copy.mp4")), whisper_fallback=False, embed=False)
        assert copy.video_id != original
        library.repair_embeddings(copy.video_id)
    status = library.get_ingest_status(copy.video_id)
    assert status.video_id == original and status.capabilities.semantic_search.available
