"""How the ids of shards, passages and vectors are packed. Nothing else knows their bits.

    bit 62      58            52        24           22           0
        | space | kind's high | owner   | kind's low | position   |
                |<------------ shard's id ---------->|
                |<------------------ passage's id --------------->|

The owner is a video's key or, for a note, the key of its subject in the notebook. So the passages of one shard are
one range in every table. Formats 1 and 2 had only the owner, two bits of kind and the position. The other fields lie
above those, which leaves their ids valid: the full-text index holds no text from which it could be renumbered.

The functions that take ids apart also take numpy arrays of them.
"""

from typing import Any

_POSITION_BITS = 22
_KIND_LOW_BITS = 2
_OWNER_BITS = 28
_KIND_HIGH_BITS = 6
_SPACE_BITS = 5

_KIND_HIGH_SHIFT = _KIND_LOW_BITS + _OWNER_BITS  # within a shard's id
_SPACE_SHIFT = _POSITION_BITS + _KIND_HIGH_SHIFT + _KIND_HIGH_BITS

MOST_PASSAGES = 1 << _POSITION_BITS  # in one shard
MOST_KINDS = 1 << (_KIND_LOW_BITS + _KIND_HIGH_BITS)
MOST_SPACES = 1 << _SPACE_BITS


def shard_id(owner: int, kind_number: int) -> int:
    """Return the id of the shard that holds an owner's passages of one kind."""
    high, low = divmod(kind_number, 1 << _KIND_LOW_BITS)
    return (high << _KIND_HIGH_SHIFT) | (owner << _KIND_LOW_BITS) | low


def owner_of[Ids: Any](shard: Ids) -> Ids:
    """Return the key of the video or the subject that a shard belongs to."""
    owner: Ids = (shard >> _KIND_LOW_BITS) % (1 << _OWNER_BITS)
    return owner


def kind_number_of[Ids: Any](shard: Ids) -> Ids:
    """Return the number of a shard's kind."""
    number: Ids = (band_of(shard) << _KIND_LOW_BITS) | (shard % (1 << _KIND_LOW_BITS))
    return number


def band_of[Ids: Any](shard: Ids) -> Ids:
    """Return a shard's band. Ids are ordered by band first, so an owner's shards are adjacent only within one."""
    band: Ids = shard >> _KIND_HIGH_SHIFT
    return band


def first_passage[Ids: Any](shard: Ids) -> Ids:
    """Return the id of a shard's first passage. The others follow it without gaps."""
    first: Ids = shard << _POSITION_BITS
    return first


def split_passage_id[Ids: Any](passage: Ids) -> tuple[Ids, Ids]:
    """Return the id of a passage's shard, and its position there."""
    return passage >> _POSITION_BITS, passage & (MOST_PASSAGES - 1)


def vector_offset(space_number: int) -> int:
    """Return what is added to a passage's id to get the id of its vector in a space."""
    return space_number << _SPACE_SHIFT


def id_range(shard: int, space_number: int = 0) -> tuple[int, int]:
    """Return the lowest and the highest id that a shard's passages can have, or their vectors in a space."""
    first = first_passage(shard) + vector_offset(space_number)
    return first, first + MOST_PASSAGES - 1
