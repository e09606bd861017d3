"""Splits text into the clauses and terms that are ranked."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

MOST_CHARACTERS = 2000
MOST_CLAUSES = 4

_HAN = "\u3040-\u30ff\u3400-\u9fff"  # with kana: neither script has spaces
_WORD = re.compile(rf"([{_HAN}]+)|([^\W\d_{_HAN}]{{2,40}})")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_OTHER_SCRIPTS = re.compile(r"[^\x00-\u024f\u1e00-\u206f]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CLAUSE_END = re.compile(
    r"[.?!;]\s|[\n。？！；]|\b(?:and|also|then|as well as|along with)\b|然后|另外|并且|同时|以及",
    re.IGNORECASE,
)
_STOP_WORDS = """
    about after all also am an and any are as at be because been before being both but by can could
    did do does doing don each for from had has have having he hello her here hey hi him his how if
    in into is it its just kindly let like ll me might more most much must my need no nor not of on
    or other our please re she should so some such than thank thanks that the their them then there
    these they this those to too us ve very want was we were what when where which while who whom
    why will with would you your yes ok okay sure
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def clip(text: str, most: int = MOST_CHARACTERS) -> str:
    """Keep both ends of a long message: the request comes before or after what was pasted."""
    if len(text) > most:
        text = f"{text[: most // 2]}\n{text[-most // 2 :]}"
    return text.encode(errors="replace").decode()  # a lone surrogate would fail the embedder


def split_identifiers(text: str) -> str:
    return _CAMEL_HUMP.sub(" ", text).replace("_", " ")


def words(text: str) -> list[str]:
    """The words that carry meaning. Chinese gives its characters and their pairs."""
    found: list[str] = []
    for han, word in _WORD.findall(split_identifiers(unicodedata.normalize("NFKC", text)).lower()):
        if han:
            found += han
            found += map(str.__add__, han, han[1:])
        elif word not in STOP_WORDS:
            found.append(word)
    return found


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    if not word.isascii():
        return word
    import Stemmer

    # A stemmer is cheap to make, and must not be shared between threads.
    return Stemmer.Stemmer("english", 0).stemWord(word)


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def clauses(text: str) -> list[str]:
    """The parts of a message that may each ask for a tool; none if it has only one."""
    parts = [part.strip(" ,") for part in _CLAUSE_END.split(text)]
    parts = [part for part in parts if not STOP_WORDS.issuperset(_LETTERS.findall(part.lower()))]
    if len(parts) < 2:
        return []
    count = min(len(parts), MOST_CLAUSES)
    bounds = [len(parts) * number // count for number in range(count + 1)]
    return [" ".join(parts[start:end]) for start, end in pairwise(bounds)]


def latin_share(text: str) -> float:
    """How much of the text's meaning is in Latin letters."""
    letters = sum(map(str.isalpha, _OTHER_SCRIPTS.sub("", text)))
    others = sum(map(str.isalpha, text)) - letters
    # A Chinese character says as much as about three letters.
    return letters / max(letters + 3 * others, 1)
