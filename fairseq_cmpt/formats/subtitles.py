"""SubRip subtitles. A cue's lines are joined for translating, and broken anew afterwards."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import regex
import srt

from fairseq_cmpt.formats.documents import Document, Filled, InputFile, Segment
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_right_to_left
from fairseq_cmpt.text.results import Result
from fairseq_cmpt.text.scripts import wrapping_characters

_COLUMNS = 42  # the usual limit of a subtitle's line; a Chinese character takes two
_MARKUP = r"<[^<>]*>|\{[^{}]*\}"
_POSITION = r"(?:\{\\[^{}]*\})*"
_LEAD = re.compile(rf"({_POSITION}(?:[-–—](?!\d) ?)?)")  # a position, and a speaker's dash
_NEW_SPEAKER = re.compile(rf"(?:{_MARKUP})*[-–—](?!\d)")
_UNSPACED = wrapping_characters()
_BREAK = regex.compile(rf"(?:{_MARKUP})(*SKIP)(*FAIL)|(?<= )(?=\S)|(?<={_UNSPACED})(?<!\p{{Ps}})(?=\p{{L}})")
_DIRECTION_MARK = regex.compile(r"\p{Bidi_Control}")
_ENDLESS = re.compile(r"(?<![\s\d])[\s\d]{200}")  # the srt library takes cubic time on such a run


class _Speech(NamedTuple):
    lead: str
    segment: Segment


class Subtitles(Document):
    def __init__(self, text: str, name: str, to: str) -> None:
        self._is_right_to_left = is_right_to_left(to)
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        text = re.sub(r"\r\n?", "\n", text).rstrip()
        self._cues = _cues(text, name)
        self._speeches, done, line = [], 0, 1
        for cue in self._cues:
            start = text.find(cue.content, text.find("\n", text.find(">", done)))
            line += text.count("\n", done, start)
            self._speeches.append(_speeches(cue.content, line))
            line, done = line + cue.content.count("\n"), start + len(cue.content)
        self.segments = [speech.segment for speeches in self._speeches for speech in speeches]

    def filled(self, results: Sequence[Result]) -> Filled:
        found = iter(results)
        for number, (cue, speeches) in enumerate(zip(self._cues, self._speeches, strict=True), start=1):
            lines = [speech.lead + one.text for speech, one in zip(speeches, islice(found, len(speeches)), strict=True)]
            cue.content = _broken(lines[0]) if len(lines) == 1 else "\n".join(lines)
            if self._is_right_to_left:  # players lay a line out from the left, which puts its stop at the wrong end
                cue.content = re.sub(f"(?m)^(?=.)({_POSITION})(.*)", "\\1\u202b\\2\u202c", cue.content)
            cue.index = number if cue.index is None else cue.index
        return Filled(srt.compose(self._cues, reindex=False, eol=self._line_end), results)


def open_srt(file: InputFile) -> Document:
    return Subtitles(file.text(), file.name, file.to)


def _cues(text: str, name: str) -> list[srt.Subtitle]:
    if endless := _ENDLESS.search(text):
        position = endless.start()
    else:
        try:
            return list(srt.parse(text))
        except srt.SRTParseError as error:
            position = error.expected_start
        except (srt.TimestampParseError, OverflowError):
            raise UserError(f"{name} has a time that is out of range; write times like 00:01:02,500") from None
    line = text.count("\n", 0, position) + 1
    raise UserError(f"{name}, line {line}: not SubRip; a cue is its number, 00:00:01,000 --> 00:00:02,000, and text")


def _speeches(content: str, first_line: int) -> list[_Speech]:
    """What each speaker of a cue says, on one line."""
    groups: list[tuple[int, list[str]]] = []
    for number, line in enumerate(map(str.strip, _DIRECTION_MARK.sub("", content).split("\n")), first_line):
        if line and (not groups or _NEW_SPEAKER.match(line)):
            groups.append((number, [line]))
        elif line:
            groups[-1][1].append(line if regex.match(_UNSPACED, groups[-1][1][-1][-1]) else " " + line)
    parts = ((number, _LEAD.split("".join(lines), maxsplit=1)) for number, lines in groups)
    return [_Speech(lead, Segment(number, text)) for number, (_, lead, text) in parts]


def _broken(text: str) -> str:
    """Breaks text into two lines of about equal width, if it is too wide for one."""
    shown = re.sub(_MARKUP, lambda tag: "\0" * len(tag[0]), text)
    widths = [0, *accumulate(map(_width, shown))]
    places = [found.start() for found in _BREAK.finditer(text)]
    if widths[-1] <= _COLUMNS or not places:
        return text
    place = min(places, key=lambda place: abs(2 * widths[place] - widths[-1]))
    return f"{text[:place].rstrip()}\n{text[place:]}"


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Cf", "Cc"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
