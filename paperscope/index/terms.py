"""Splitting text into stemmed terms for BM25."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

# NLTK's English stop words (nltk.org), as bm25s 0.3 lists them. Stored indexes depend on the exact set.
_NLTK_ENGLISH = """a about above after again against ain all am an and any are aren aren't as at be because been before
being below between both but by can couldn couldn't d did didn didn't do does doesn doesn't doing don don't down during
each few for from further had hadn hadn't has hasn hasn't have haven haven't having he her here hers herself him himself
his how i if in into is isn isn't it it's its itself just ll m ma me mightn mightn't more most mustn mustn't my myself
needn needn't no nor not now o of off on once only or other our ours ourselves out over own re s same shan shan't she
she's should should've shouldn shouldn't so some such t than that that'll the their theirs them themselves then there
these they this those through to too under until up ve very was wasn wasn't we were weren weren't what when where which
while who whom why will with won won't wouldn wouldn't y you you'd you'll you're you've your yours yourself
yourselves"""
STOPWORDS = frozenset(_NLTK_ENGLISH.split())
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, in which a space does not end every word."""
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_INDIC = "\u0900-\u0963\u0970-\u0dff"
"""Their vowel signs are no letters to `re`."""
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?!,?\d)")
_BARE_POINT = re.compile(r"(?<![\w.)\]])\.(?=\d)")
_PART = rf"(?:[^\W\d_]|[{_INDIC}])+|\d+(?:\.\d+)?(?:[bkmt](?![^\W_]))?"
_PARTS = re.compile(_PART)
_COMPOUND = re.compile(rf"(?:{_PART})(?:(?:[-‐–@]|[_^]\{{?)?(?:{_PART}))*")
_STEMMER, _STEMMER_LOCK = Stemmer.Stemmer("english", 0), threading.Lock()


def terms(text: str) -> list[int]:
    """Hashes of the stems, in the text's order. So each paper can be indexed alone, with no shared vocabulary."""
    return list(chain.from_iterable(map(_hashes, text.split())))


@lru_cache(2**17)
def _hashes(token: str) -> tuple[int, ...]:
    if _DECIMAL.fullmatch(token):  # tables have many, and each is new
        return (zlib.crc32(token.encode()),)
    words = _words(token)
    with _STEMMER_LOCK:
        return tuple(zlib.crc32(stem.encode()) for stem in _STEMMER.stemWords(words))


def _words(token: str) -> list[str]:
    """The words in a piece of text that has no space."""
    if token.isascii() and (word := token.strip("(),.:;")).isalpha():  # most are plain words
        return _parts_and_pairs([word.lower()])
    words: list[str] = []
    if not token.isascii():
        token = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", token)))
        for run in _UNSPACED_RUN.findall(token):
            words += map("".join, pairwise(run)) if len(run) > 1 else [run]
        token = _UNSPACED_RUN.sub(" ", token)
    token = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), _BARE_POINT.sub("0.", token.casefold()))
    for compound in _COMPOUND.findall(token):
        words += _parts_and_pairs(_PARTS.findall(compound))
    return words


def _parts_and_pairs(parts: list[str]) -> list[str]:
    """A name is found by its parts, and by each two of them joined. So "B002" is not "A002", and "GPT-4" is "GPT4"."""
    alone = [part for part in parts if len(part) > 1 or part.isdigit()]
    joined = [first + second for first, second in pairwise(parts) if not (first[-1].isdigit() and second[0].isdigit())]
    return [word for word in alone if word not in STOPWORDS] + joined
