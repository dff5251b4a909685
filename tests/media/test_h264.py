"""The parsers of H.264's records and packets, on right and on damaged input."""

from hypothesis import given
from hypothesis import strategies as st

from video_context.media import avcc, h264

BASELINE_0 = bytes.fromhex("6742c01f80"), bytes.fromhex("68ce")  # an SPS and a PPS, at level 3.1 and with id 0
HIGH_1 = bytes.fromhex("6764001e40"), bytes.fromhex("684a")  # at level 3 and with id 1
RECORD = avcc.build([*HIGH_1, *BASELINE_0, *HIGH_1])


def test_a_record_lists_each_set_once_in_order_under_the_highest_profile_and_level():
    assert RECORD.hex(" ") == (
        "01 64 00 1f ff e2 00 05 67 42 c0 1f 80 00 05 67 64 00 1e 40 02 00 02 68 ce 00 02 68 4a fd f8 f8 00"
    )
    assert avcc.free_id(avcc.parse(RECORD)) == 2


@given(st.integers(0, len(RECORD)), st.integers(0, len(RECORD)), st.binary(max_size=8))
def test_a_damaged_record_is_refused_or_read_into_sets_that_can_be_written_again(start, end, junk):
    sets = avcc.parse(RECORD[:start] + junk + RECORD[end:])
    assert sets is None or set(avcc.parse(avcc.build(sets))) <= set(sets)


def test_no_truncated_record_is_read():
    assert [length for length in range(len(RECORD) - 4) if avcc.parse(RECORD[:length])] == []


@given(st.lists(st.binary(max_size=6) | st.sampled_from([bytes(4), b"\0\0\0\2", b"\xff" * 4])).map(b"".join))
def test_the_units_of_any_packet_read_each_of_its_bytes_at_most_once(packet):
    units = list(h264.nal_units(packet))
    assert sum(4 + len(unit) for unit in units) <= len(packet)
    assert all(avcc.set_id(unit) in (None, *range(256)) for unit in units)
