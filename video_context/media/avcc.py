"""The record in which MP4 and Matroska keep an H.264 stream's parameter sets (`avcC`, ISO/IEC 14496-15)."""

SPS = 7  # NAL unit types
PPS = 8
_SPS_IDS = 32
_PPS_IDS = 256
_LENGTH_BYTES = 4  # before each NAL unit of a packet; the only size that is copied
_HIGH_PROFILE = 100
_HIGH_PROFILE_TAIL = bytes([0xFD, 0xF8, 0xF8, 0])  # 4:2:0, 8 bits of luma and chroma, no SPS extensions
_ID_BYTES = 3  # enough for the largest id, 255


def unit_type(nal: bytes) -> int:
    """Return the type of a NAL unit, or 0 for an empty one."""
    return nal[0] & 0x1F if nal else 0


def set_id(nal: bytes) -> int | None:
    """Return the id of an SPS or PPS, which is its first Exp-Golomb number, or None if it has no valid one."""
    start = 4 if unit_type(nal) == SPS else 1  # An SPS begins with its profile, constraints and level.
    bits = "".join(f"{byte:08b}" for byte in nal[start : start + _ID_BYTES])
    zeros = bits.find("1")
    if zeros < 0 or 2 * zeros + 1 > len(bits):
        return None
    number = int(bits[zeros : 2 * zeros + 1], 2) - 1
    id_count = _SPS_IDS if unit_type(nal) == SPS else _PPS_IDS
    return number if number < id_count else None


def parse(record: bytes) -> list[bytes] | None:
    """Return the record's parameter sets, or None if it is damaged or of a kind that is not copied."""
    if len(record) < 7 or record[0] != 1 or record[4] & 3 != _LENGTH_BYTES - 1:
        return None
    found = []
    at = 5
    for kind, count_mask in ((SPS, 0x1F), (PPS, 0xFF)):
        count = record[at] & count_mask if at < len(record) else 0
        if not count:
            return None
        at += 1
        for _ in range(count):
            length = int.from_bytes(record[at : at + 2])
            nal = record[at + 2 : at + 2 + length].rstrip(b"\0")
            if at + 2 + length > len(record) or unit_type(nal) != kind or set_id(nal) is None:
                return None
            found.append(nal)
            at += 2 + length
    return found


def build(sets: list[bytes]) -> bytes:
    """Return a record that lists each set once, in order of id, under a profile and level that cover them all."""
    by_id = {(unit_type(nal), set_id(nal) or 0): nal for nal in sets}
    ordered = [by_id[key] for key in sorted(by_id)]
    sequences = [nal for nal in ordered if unit_type(nal) == SPS]
    pictures = [nal for nal in ordered if unit_type(nal) == PPS]
    profile = max(nal[1] for nal in sequences)
    level = max(nal[3] for nal in sequences)
    constraints = 0xFF
    for nal in sequences:
        constraints &= nal[2]
    record = bytes([1, profile, constraints, level, 0xFC | (_LENGTH_BYTES - 1)])
    for count, listed in ((0xE0 | len(sequences), sequences), (len(pictures), pictures)):
        record += bytes([count]) + b"".join(len(nal).to_bytes(2) + nal for nal in listed)
    return record + _HIGH_PROFILE_TAIL if profile >= _HIGH_PROFILE else record


def free_id(sets: list[bytes]) -> int | None:
    """Return an id for one more SPS and PPS that none of these has, or None if a record has no room for them."""
    taken = {set_id(nal) for nal in sets}
    if len(sets) >= _SPS_IDS - 1:
        return None
    return next(number for number in range(_SPS_IDS) if number not in taken)
