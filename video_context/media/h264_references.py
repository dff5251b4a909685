"""Telling from an H.264 frame's slice headers whether it refers only to one given frame (ITU-T H.264, 7.3 and 8.2.4).

Whatever is not understood here, such as interlacing or long-term references, counts as referring to anything.
"""

from typing import NamedTuple

from video_context.media import avcc

_SLICE = 1  # NAL unit types
_IDR_SLICE = 5
_P_SLICE = 0  # slice types, modulo 5
_I_SLICE = 2
_REFERENCE_BITS = 0x60  # nal_ref_idc
_HEADER_BYTES = 48  # more than the fields that are read take up
_PROFILES_WITH_CHROMA_FORMAT = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
_SUBTRACT = 0  # modification_of_pic_nums_idc
_ADD = 1
_END = 3


class _NotUnderstood(Exception):
    """The header is damaged, or uses a feature that is not followed here."""


class _Bits:
    """Reads the fields at the start of a NAL unit."""

    def __init__(self, unit: bytes) -> None:
        data = unit[1:_HEADER_BYTES].replace(b"\0\0\3", b"\0\0")  # without the emulation prevention bytes
        self._value = int.from_bytes(data)
        self._left = 8 * len(data)

    def fixed(self, length: int) -> int:
        if length > self._left:
            raise _NotUnderstood
        self._left -= length
        field = self._value >> self._left
        self._value -= field << self._left
        return field

    def golomb(self) -> int:
        """Read an Exp-Golomb number. A signed one takes the same bits, so this also skips one."""
        leading_zeros = self._left - self._value.bit_length()
        return self.fixed(2 * leading_zeros + 1) - 1


class _SequenceParameters(NamedTuple):
    frame_number_bits: int
    order_count_bits: int
    most_references: int


class _PictureParameters(NamedTuple):
    sequence_id: int
    has_bottom_field_order: bool
    default_reference_count: int


class AnchorFollower:
    """Follows a stream's anchors, which are its frames other than B-frames, in the order in which they are stored."""

    def __init__(self, parameter_sets: list[bytes]) -> None:
        self._sequences: dict[int | None, bytes] = {}
        self._pictures: dict[int | None, bytes] = {}
        self._parsed: dict[int, tuple[_SequenceParameters, _PictureParameters]] = {}
        self._last_frame_number: int | None = None
        self.take_parameter_sets(parameter_sets)

    def take_parameter_sets(self, units: list[bytes]) -> bool:
        """Remember any SPS and PPS among the units, and tell whether there were any."""
        sets = [unit for unit in units if avcc.unit_type(unit) in (avcc.SPS, avcc.PPS)]
        for unit in sets:
            table = self._sequences if avcc.unit_type(unit) == avcc.SPS else self._pictures
            table[avcc.set_id(unit)] = unit
            self._parsed.clear()
        return bool(sets)

    def needs_only_the_last_anchor(self, units: list[bytes]) -> bool:
        """Take the next anchor's units, and tell whether it decodes the same without the B-frames before it."""
        self.take_parameter_sets(units)
        last, self._last_frame_number = self._last_frame_number, None
        slices = [unit for unit in units if avcc.unit_type(unit) in (_SLICE, _IDR_SLICE)]
        try:
            frame_numbers = {self._read_slice(unit, last) for unit in slices}
        except _NotUnderstood:
            return False
        if len(frame_numbers) != 1:
            return False
        self._last_frame_number = frame_numbers.pop()
        return True

    def _read_slice(self, unit: bytes, last_anchor: int | None) -> int:
        """Return the slice's frame number, or raise if it may refer to another frame than the last anchor."""
        bits = _Bits(unit)
        bits.golomb()  # first_mb_in_slice
        slice_type = bits.golomb() % 5
        sequence, picture = self._parameters(bits.golomb())
        frame_number = bits.fixed(sequence.frame_number_bits)
        if avcc.unit_type(unit) == _IDR_SLICE:
            return frame_number
        if last_anchor is None or not unit[0] & _REFERENCE_BITS or slice_type not in (_P_SLICE, _I_SLICE):
            raise _NotUnderstood
        modulus = 1 << sequence.frame_number_bits
        # The decoder makes up a frame for each one that is missing, and those must not push the last anchor out.
        if (frame_number - last_anchor) % modulus > sequence.most_references:
            raise _NotUnderstood
        if slice_type == _P_SLICE:
            bits.fixed(sequence.order_count_bits)
            if picture.has_bottom_field_order:
                bits.golomb()
            references = _read_references(bits, frame_number, picture.default_reference_count)
            if {number % modulus for number in references} != {last_anchor}:
                raise _NotUnderstood
        return frame_number

    def _parameters(self, picture_id: int) -> tuple[_SequenceParameters, _PictureParameters]:
        if picture_id not in self._parsed:
            picture = _read_picture_parameters(self._pictures.get(picture_id, b""))
            self._parsed[picture_id] = _read_sequence_parameters(self._sequences.get(picture.sequence_id, b"")), picture
        return self._parsed[picture_id]


def _read_references(bits: _Bits, frame_number: int, default_count: int) -> list[int]:
    """Return the frame numbers in a P slice's list of references, before they wrap round."""
    count = bits.golomb() + 1 if bits.fixed(1) else default_count
    is_modified = bits.fixed(1)
    if not is_modified:
        return [frame_number - back for back in range(1, min(count, 2) + 1)]  # Two are enough to tell that it is more.
    references = []
    predicted = frame_number
    while (command := bits.golomb()) != _END:
        if command not in (_SUBTRACT, _ADD):
            raise _NotUnderstood
        step = bits.golomb() + 1
        predicted += step if command == _ADD else -step
        references.append(predicted)
    if len(references) < count:  # The rest of the list is in the default order.
        raise _NotUnderstood
    return references


def _read_sequence_parameters(unit: bytes) -> _SequenceParameters:
    bits = _Bits(unit)
    profile = bits.fixed(8)
    bits.fixed(16)  # the constraints and the level
    bits.golomb()  # its id
    if profile in _PROFILES_WITH_CHROMA_FORMAT:
        has_separate_planes = bits.golomb() == 3 and bits.fixed(1)
        bits.golomb()  # the bit depths of luma
        bits.golomb()  # and of chroma
        bits.fixed(1)  # qpprime_y_zero_transform_bypass_flag
        has_scaling_matrices = bits.fixed(1)
        if has_separate_planes or has_scaling_matrices:
            raise _NotUnderstood
    frame_number_bits = bits.golomb() + 4
    if bits.golomb() != 0:  # pic_order_cnt_type
        raise _NotUnderstood
    order_count_bits = bits.golomb() + 4
    most_references = bits.golomb()
    bits.fixed(1)  # gaps_in_frame_num_value_allowed_flag
    bits.golomb()  # the width
    bits.golomb()  # the height
    is_progressive = bits.fixed(1)
    if not is_progressive:
        raise _NotUnderstood
    return _SequenceParameters(frame_number_bits, order_count_bits, most_references)


def _read_picture_parameters(unit: bytes) -> _PictureParameters:
    bits = _Bits(unit)
    bits.golomb()  # its id
    sequence_id = bits.golomb()
    bits.fixed(1)  # entropy_coding_mode_flag
    has_bottom_field_order = bool(bits.fixed(1))
    if bits.golomb():  # It has several slice groups.
        raise _NotUnderstood
    default_reference_count = bits.golomb() + 1
    bits.golomb()  # that of a B slice's second list
    bits.fixed(3)  # weighted prediction
    for _ in range(3):  # the quantisers
        bits.golomb()
    bits.fixed(2)  # deblocking control, and constrained intra prediction
    if bits.fixed(1):  # It has redundant pictures.
        raise _NotUnderstood
    return _PictureParameters(sequence_id, has_bottom_field_order, default_reference_count)
