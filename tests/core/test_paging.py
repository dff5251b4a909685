from hypothesis import given
from hypothesis import strategies as st

from video_context.core import paging
from video_context.core.results import Result


class Words(Result):
    words: list[str]
    next_offset: int | None


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 60))), st.integers(400, 5000))
def test_pages_fit_and_together_hold_each_item_once(runs, most_bytes):
    words = ["é" * (length // 2) for length, count in runs for _ in range(count)]
    read, offset = [], 0
    while offset is not None:

        def first(count, offset=offset):
            shown = words[offset : offset + count]
            return Words(words=shown, next_offset=paging.next_offset(offset, len(shown), len(words)))

        page = paging.fit(paging.Paged(len(words) - offset, first), most_bytes)
        assert len(page.as_json().encode()) <= most_bytes
        read += page.words
        offset = page.next_offset
    assert read == words
