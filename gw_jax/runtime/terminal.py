"""Text on its way to a terminal."""

import unicodedata

_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")  # controls, direction marks, half characters, breaks


def printable(text: str) -> str:
    """Without the characters that could command a terminal, as a folder's name may hold."""
    return "".join("?" if unicodedata.category(each) in _UNSAFE else each for each in text)
