"""The Traditional and Simplified forms of a Chinese character, from OpenCC's tables."""

from collections import defaultdict
from functools import cache

_IDEOGRAPHS = range(0x3400, 0xA000)  # Unicode's main block and its first extension
_CONVERSIONS = ("t2s", "t2tw", "t2hk")  # to Simplified, and to the forms of Taiwan and Hong Kong


def variants(character: str) -> list[str]:
    """Return the other ways to write a Chinese character, or nothing for any other text.

    发 is both 發 and 髮, but those two are different words, so neither is a variant of the other.
    """
    if len(character) != 1 or ord(character) not in _IDEOGRAPHS:
        return []
    return sorted(_table().get(character, ()))


@cache
def _table() -> dict[str, set[str]]:
    from opencc import OpenCC

    characters = list(map(chr, _IDEOGRAPHS))
    table = defaultdict(set)
    for conversion in _CONVERSIONS:
        converted = OpenCC(conversion).convert("\n".join(characters)).split("\n")
        for before, after in zip(characters, converted, strict=True):
            if before != after:
                table[before].add(after)
                table[after].add(before)
    return dict(table)
