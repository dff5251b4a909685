"""Telling a user that search syntax from other programs was taken as plain words."""

import re

_OPERATOR = re.compile(
    r"""\*                                  # a wildcard
    | (?<=\w)\?(?=\w) | (?<=[^\W\d])%       # a wildcard of a shell or of SQL
    | \b(?:OR|AND|NOT|NEAR|AROUND|XOR)\b
    | \| | && | (?<=\w)~
    | (?<!\S)[-+!](?=[^\W\d]|["“])          # a word to exclude or to require
    | \.\+ | \\[bdsw] | (?<!\S)\^ | (?<=\w)\[\w++\]   # a regular expression
    """,
    re.VERBOSE,
)
NO_WORDS = "The query has no letters or digits, and punctuation cannot be searched for."


def warning(phrase: str) -> str | None:
    """Return a warning if a phrase that is matched word for word looks as if it has an operator."""
    match = _OPERATOR.search(phrase)
    if not match:
        return None
    return (
        f'"{match[0]}" is not an operator here: the words were matched as typed, whole and in a row. '
        "Search for each word or form separately."
    )
