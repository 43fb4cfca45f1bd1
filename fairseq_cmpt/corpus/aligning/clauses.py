"""Cuts a document into clauses, and notes how strong the break after each is."""

import re
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from fairseq_cmpt.formats.documents import Segment
from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.languages import sentence_separator
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, CLOSING, PAUSES, STOPS
from fairseq_cmpt.text.scripts import script_of, signs_meaning
from fairseq_cmpt.text.spellings import LETTER
from fairseq_cmpt.text.splitting import sentence_ends


class Break(IntEnum):
    COMMA = 0
    COLON = 1  # or a shad after a conjunction, or a full stop that may be an abbreviation's
    SEMICOLON = 2  # or any other shad that may not end a sentence
    LINE = 3  # the end of a heading, or of a line that was wrapped
    SENTENCE = 4
    PARAGRAPH = 5


class Clause(NamedTuple):
    line: int
    text: str  # with the spaces after it
    end: Break


_PAUSE = re.compile(
    rf"""(?: (?!、)[{PAUSES}] | [,;:.?!…](?=[{CLOSING}]*\s) | [—―]+ | [{CLAUSE_STOPS}](?:\s*[{CLAUSE_STOPS}])*
           | (?<={tibetan.LETTER}|་)\ [།\ ]*  # a space may stand for a shad
         ) [{CLOSING}༽]* \s*""",
    re.VERBOSE,
)
_BLANK = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ufffe\uffff]+")
_KINDS = {",": Break.COMMA, "—": Break.COMMA, ":": Break.COLON, ";": Break.SEMICOLON}
_KINDS |= {sign: kind for plain, kind in _KINDS.items() for sign in signs_meaning(plain)}


def clauses_of(paragraphs: Iterable[Segment], language: str, are_sentences: bool = False) -> list[Clause]:
    """With `are_sentences`, no paragraph is cut."""
    clauses = []
    for line, paragraph in paragraphs:
        if not (text := _BLANK.sub(" ", paragraph).strip()):
            continue
        if text.count(" ") > text.count(tibetan.TSHEG) / 3 > 0:  # a word segmenter's spaces are no pauses
            text = tibetan.join_syllables(text)
        start, last = 0, _break_after(text, Break.SENTENCE, Break.LINE)
        if not are_sentences:
            # A bracket that is never closed would hide the full stops after it.
            ends = sentence_ends(text.replace("(", " "), [language], doubtful=False)
            stops = {end + text.startswith(" ", end) for end in ends}
            for end in sorted({*stops, *(pause.end() for pause in _PAUSE.finditer(text))} - {len(text)}):
                if LETTER.search(text, start, end):  # an ornament or a list's number belongs to what follows
                    kind = Break.SENTENCE if end in stops else _break_after(text[start:end], Break.COLON, Break.COMMA)
                    clauses.append(Clause(line, text[start:end], kind))
                    start = end
            last = Break.LINE if last in (Break.COMMA, Break.LINE) else Break.PARAGRAPH
        space = "" if text.endswith(tibetan.TSHEG) else sentence_separator(language)
        clauses.append(Clause(line, text[start:] + space, last))
    return clauses


def _break_after(text: str, after_a_stop: Break, otherwise: Break) -> Break:
    text = text.rstrip(CLOSING + " ") or text
    if script_of(text[-1]) == "Tibt":
        return (Break.COLON, Break.SEMICOLON, Break.SENTENCE)[tibetan.finality(text)]
    return after_a_stop if text[-1] in STOPS + "…" else _KINDS.get(text[-1], otherwise)
