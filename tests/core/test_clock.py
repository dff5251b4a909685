"""Reading and writing times."""

from hypothesis import given
from hypothesis import strategies as st

from video_context import VideoContextError
from video_context.core import clock


@given(st.integers(0, 86_400_000))
def test_a_written_time_parses_back(milliseconds):
    seconds = milliseconds / 1000
    assert clock.parse(clock.precise(seconds)) == clock.parse(str(seconds)) == seconds
    assert (
        clock.parse(clock.stamp(seconds))
        == clock.parse(f"{milliseconds // 60000}:{int(seconds % 60):02}")
        == int(seconds)
    )


@given(st.text("0123456789:. -enai\n\x1c٣", max_size=12) | st.floats() | st.integers() | st.just(10**400))
def test_a_time_is_finite_or_refused_with_a_code(written):
    try:
        assert 0 <= clock.parse(written) < float("inf")
    except VideoContextError as error:
        assert error.code == "INVALID_ARGUMENT"


@given(st.integers(1, 10**6), st.sampled_from([24000 / 1001, 30000 / 1001, 25, 240]))
def test_a_stored_frame_time_is_given_inside_its_frame(frame, rate):
    assert frame / rate < clock.within_frame(round(frame / rate, 3)) < (frame + 1) / rate
