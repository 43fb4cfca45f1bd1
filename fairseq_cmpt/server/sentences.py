"""Cuts a segment into sentences that a person can edit one by one, and checks what they typed."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fairseq_cmpt.formats.documents import unpaired
from fairseq_cmpt.text.results import MADE_UP, Doubt, Severity
from fairseq_cmpt.text.spans import Kind, find_spans, is_filled_by_position
from fairseq_cmpt.text.spellings import LETTER
from fairseq_cmpt.text.splitting import sentence_ends
from fairseq_cmpt.translation.repair.choices import CHOICE, branches_of

_TAG = re.compile("(</?[A-Za-z][^<>]*>)")
_QUOTATION_MARK = re.compile('["“”„«»「」『』]')
_MASK = "\U000f0000"  # a private-use character, which sentences are split around as if it were a word
_MOST_OPEN_TAGS = 50


def cut(text: str, languages: Sequence[str]) -> list[str]:
    """Returns sentences that join to `text`. No cut is inside a quotation, a placeholder or a pair of tags."""
    masked, done, opened = "", 0, list[str]()
    for start, end, kind in find_spans(text):
        masked += ("X" * (start - done) if opened else text[done:start]) + _MASK * (end - start)
        done = end
        if kind is Kind.TAG:
            opened = unpaired([*opened, tag]) if _TAG.fullmatch(tag := text[start:end]) else []
            if len(opened) > _MOST_OPEN_TAGS or not _TAG.fullmatch(tag):
                return [text]
    masked += text[done:]
    cuts, quotation_marks, has_words = [0], 0, False
    words_end = max((found.start() for found in LETTER.finditer(masked)), default=0)
    for start, end in pairwise([0, *sentence_ends(masked, languages, doubtful=False)]):
        quotation_marks += len(_QUOTATION_MARK.findall(masked, start, end))
        has_words |= bool(LETTER.search(masked, start, end))
        if has_words and end <= words_end and quotation_marks % 2 == 0:
            cuts.append(end)
            has_words = False
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def as_shown(markup: str, source: str) -> str:
    """HTML as a person reads and types it: with tags, but no entities. Text that looks like a tag gets a ‹."""
    tags, parts = set(_TAG.findall(source)), _TAG.split(markup)
    parts[::2] = (
        _TAG.sub(lambda found: "‹" + found[0][1:] if found[0] in tags else found[0], html.unescape(text))
        for text in parts[::2]
    )
    return "".join(parts)


def as_markup(typed: str, source: str) -> str:
    """The reverse of `as_shown`. Only the source's own tags are tags."""
    tags, parts = set(_TAG.findall(source)), _TAG.split(typed)
    markup = "".join(part if part in tags else html.escape(part, quote=False) for part in parts)
    return re.sub("‹([^‹&]*)&gt;", lambda found: f"&lt;{found[1]}&gt;" if f"<{found[1]}>" in tags else found[0], markup)


def kept_spans(text: str) -> Iterator[str]:
    """The tags and placeholders that a translation must keep. Of an ICU choice, its head and what its branches hold."""
    for start, end, kind in find_spans(text):
        if kind is Kind.BRACES and (choice := CHOICE.match(text, start)):
            yield choice[0]
            yield from (span for branch in branches_of(text[start:end], "en")[0] for span in kept_spans(branch.text))
        elif kind in (Kind.TAG, Kind.PLACEHOLDER, Kind.BRACES):
            yield text[start:end]


def breakage(source: str, translation: str) -> Doubt | None:
    """Says how a translation would break its file's formatting or placeholders, if it would."""
    wanted, found = list(kept_spans(source)), list(kept_spans(translation))
    if source.strip() and not translation.strip():
        return _fault("is empty")
    if made_up := [span for span in found if span not in source]:
        return _fault(f"has {_listed(made_up)}, which its source lacks", MADE_UP)
    if lost := [span for span in wanted if span not in translation]:
        return _fault(f"lacks {_listed(lost)}")
    if CHOICE.search(source):  # whose branches differ between languages
        is_whole = len({text.count("{") - text.count("}") for text in (source, translation)}) == 1
        return None if is_whole else _fault("has a { or a } without its partner")
    tags = [list(filter(_TAG.fullmatch, spans)) for spans in (wanted, found)]
    if miscounted := [tag for tag in dict.fromkeys(tags[0]) if source.count(tag) != translation.count(tag)]:
        return _fault(f"must have {_listed(miscounted)} as often as its source does")
    if sorted(unpaired(tags[0])) != sorted(unpaired(tags[1])):
        return _fault("has tags that cross, or that close before they open")
    in_order = [list(filter(is_filled_by_position, spans)) for spans in (wanted, found)]
    if in_order[0] != in_order[1]:
        return _fault(f"must have {' '.join(in_order[0]):.60} in this order, as a program fills them so")
    return None


def _fault(reason: str, kind: str = "markup") -> Doubt:
    return Doubt(kind, reason, Severity.FAULT)


def _listed(spans: list[str]) -> str:
    return f"{' '.join(dict.fromkeys(spans)):.60}"
