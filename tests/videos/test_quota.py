import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testkit import making
from tests.conftest import ingest
from video_context.store import quota
from video_context.store.video_record import Video


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Each keeps about 0.4 MB of keyframes."""
    folder = tmp_path_factory.mktemp("clips")
    return [
        making.film(
            folder / f"{n}.mp4", lambda time, n=n: making.scenery(3 * n, (1280, 720), seed=int(time) + n), 5, fps=2
        )
        for n in range(4)
    ]


def titles(library):
    return sorted(video.title for video in library.list_videos().videos)


def on_disk(library):
    return sum(path.stat().st_size for path in library.settings.root.rglob("*") if path.is_file()) / 1e9


def test_the_least_recently_used_go_first_and_the_space_comes_back(open_library, clips):
    library = open_library()
    for clip in clips[:3]:
        ingest(library, clip)
    library.get_video_timeline(clips[0])
    used, before = library.list_videos().cache_gb, on_disk(library)
    smaller = open_library(max_cache_gb=0.95 * used)
    plan = smaller.prune_cache()
    assert [video.title for video in plan.candidates] == ["1"] and titles(library) == ["0", "1", "2"]
    assert titles(smaller) == ["0", "1", "2"] and open_library().list_videos().budget_gb == 20
    assert smaller.prune_cache(dry_run=False).released_count == 1 and titles(library) == ["0", "2"]
    assert open_library().list_videos().budget_gb == pytest.approx(0.95 * used, abs=1e-6)
    assert on_disk(library) < before - 0.9 * plan.candidates[0].retained_mb / 1000
    assert library.list_videos().cache_gb <= 0.9 * 0.95 * used


def test_pinned_and_irreplaceable_videos_outlast_newer_ones(open_library, clips, tmp_path):
    library, gone = open_library(), shutil.copy(clips[0], tmp_path)
    for clip in (gone, *clips[1:3]):
        ingest(library, clip)
    (tmp_path / clips[0].name).unlink()
    library.pin_video(clips[1])
    ingest(open_library(max_cache_gb=1.2 * library.list_videos().cache_gb), clips[3])
    assert titles(library) == ["0", "1", "3"]


def test_an_oversized_result_is_kept_with_a_warning_until_the_next(open_library, clips):
    library = open_library(max_cache_gb=0.00001)
    assert "exceeds VCM_MAX_CACHE_GB" in ingest(library, clips[0]).notes[-1]
    assert titles(open_library()) == ["0"]
    ingest(library, clips[1])
    assert titles(library) == ["1"]


@pytest.mark.slow
def test_a_batch_stops_rather_than_evict_its_own_videos(open_library, clips):
    library = open_library(max_cache_gb=0.0004)
    status = ingest(library, clips[0].parent)
    assert (status.stage, status.error.code) == ("error", "INSUFFICIENT_DISK") and "quota" in status.error.detail
    kept = [video for video in library.list_videos().videos if video.stage == "done"]
    assert 0 < len(kept) == status.batch.done < 4
    assert ingest(open_library(max_cache_gb=1), clips[0].parent).batch.done == 4


def test_leftovers_are_reclaimed_and_other_files_in_the_cache_folder_are_not(open_library):
    library = open_library()
    library.open()
    leftovers = [library.settings.root / name / "99" / "part" for name in ("work", "videos")]
    for path in [*leftovers, foreign := library.settings.cache_dir / "work" / "mine"]:
        path.parent.mkdir(parents=True)
        path.touch()
    open_library().open()
    assert foreign.exists() and not any(path.exists() for path in leftovers)


@given(st.lists(st.tuples(st.integers(1, 100), st.booleans()), max_size=20), st.integers(1, 1000))
def test_eviction_takes_no_more_than_it_must_and_in_order(entries, budget):
    videos = [
        Video.model_construct(key=i, index_bytes=size, file_bytes=0, accessed_at=-i)
        for i, (size, _) in enumerate(entries)
    ]
    used = sum(size for size, _ in entries)
    victims = quota.plan(videos, used, budget, lambda video: entries[video.key][1])
    left = used - sum(map(quota.retained, victims))
    assert (not victims) if used <= budget else left <= 0.9 * budget < left + quota.retained(victims[-1])
    order = sorted(videos, key=lambda video: (not entries[video.key][1], -video.key))
    assert victims == order[: len(victims)]
