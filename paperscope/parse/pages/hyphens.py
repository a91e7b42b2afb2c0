"""Joining lines, without the hyphens that only break a word at a line's end."""

import re
from collections import Counter
from collections.abc import Iterable
from string import ascii_lowercase

UNSPACED = "[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]"
"""A character of Chinese, Japanese or Thai, which are written without spaces and broken anywhere."""
# The full-width punctuation of these scripts has become plain by the time that lines are joined.
_UNSPACED_BREAK = re.compile(rf"{UNSPACED}[,;:?!()]?\n[,;:?!()]?{UNSPACED}")
_ONLY_WORDS = bytes(code if chr(code) in ascii_lowercase + "-\n" else ord(" ") for code in range(256))
# Words that begin compounds far more often than they begin longer words.
_COMPOUND_START = re.compile("self|well|cross|low|high|zero|few|fine|long|short|large|small|open|real|task|top|half")


class LineJoiner:
    """Learns from a paper's lines which hyphens are part of a word."""

    def __init__(self, lines: Iterable[str]) -> None:
        text = "\n".join(lines).lower().encode("ascii", "replace").translate(_ONLY_WORDS).decode()
        # Neither half of a broken word counts, so the two become one token that is no word.
        text = text.replace("-\n", "_").replace("- ", " ").replace(" -", " ")
        self._counts = Counter(text.split())
        self._parts = {part for word in self._counts if "-" in word and "_" not in word for part in word.split("-")}

    def join(self, lines: Iterable[str]) -> str:
        pieces: list[str] = []
        for line in lines:
            if pieces:
                pieces[-1] = self._before(line, pieces[-1])
            pieces.append(line)
        return " ".join("".join(pieces).split())

    def _before(self, line: str, above: str) -> str:
        """The line above, ending in what stands between the two: a space, a hyphen or nothing."""
        if not above.endswith("-"):
            is_unspaced = not above[-2:].isascii() and _UNSPACED_BREAK.search(f"{above[-2:]}\n{line[:2]}")
            return above if is_unspaced else above + " "
        end, start = re.search(r"(\w{1,40})-$", above[-41:]), re.match(r"[^\W\d_]+", line)
        if not end:
            return above if above.endswith(("$-", ")-")) else above + " "
        in_capitals = above.isupper() and line.isupper()
        return above[:-1] if start and self._is_one_word(end[1], start[0], in_capitals) else above

    def _is_one_word(self, left: str, right: str, in_capitals: bool) -> bool:
        a, b, counts = left.lower(), right.lower(), self._counts
        if counts[a + b] or counts[f"{a}-{b}"]:
            return counts[a + b] >= counts[f"{a}-{b}"]
        # Among small letters, capitals beside a hyphen are an acronym. In a title they are no sign of anything.
        plain = left.isalpha() if in_capitals else left[-1].islower() and right[0].islower()
        if not plain or _COMPOUND_START.fullmatch(a):
            return False
        return not all(len(half) > 2 and (counts[half] or half in self._parts) for half in (a, b))
