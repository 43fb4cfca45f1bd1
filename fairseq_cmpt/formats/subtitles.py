"""SubRip, WebVTT and ASS subtitles. A sentence is translated whole, and shared out again among its lines and cues."""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.splicing import SHORT_TAG, Inline, Place, Spliced, declarations
from fairseq_cmpt.formats.wrapped import unwrapped
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import is_right_to_left, public_tag
from fairseq_cmpt.text.punctuation import CLAUSE_STOPS, CLOSING, PAUSES, STOPS
from fairseq_cmpt.text.scripts import signs_meaning, wrapping_characters
from fairseq_cmpt.text.splitting import sentence_ends

_COLUMNS = 42  # the usual limit of a subtitle's line; a Chinese character takes two
_LONGEST_PAUSE, _MOST_CUES = 1.5, 6  # within one sentence; the first is in seconds
_PULL = 0.15  # a break moves up to this share of the text's width, to follow punctuation
_MOST_TAIL = 100  # characters of closing tags; each level of them takes a pass over the speech
_TIME = r"(?:\d{1,4}:)?\d\d?:\d\d?(?:[,.:，．]\d{0,6})?"
_TIMES = re.compile(rf"(?<![^\r\n])[ \t]*({_TIME})[ \t]*-[ -]? ?>[ \t]*({_TIME})(?!\S)[^\r\n]*")
_TAGS = r"</(?P<closes>\w+)>|<(?P<opens>[A-Za-z]\w*+)[^<>]*>"
_DROPPED = regex.compile(r"\p{Bidi_Control}|&(?:lrm|rlm);|</?ruby>|<rt>[^<]*(?:</rt>)?")  # these suit only the source
_DASH, _VOICE = r"[-–—](?!\d)|>>", re.compile(r"<v[ .][^<>]*>")
_ELEMENT = re.compile(r"(<(g\d+)>)(.*)(</\2>)")
_EDGES = regex.compile(rf"((?:<x\d+/>|\s|{_DASH})*+)(.*?)((?<!\s|/>)(?:<x\d+/>|\s)*+|$)")
_STOP = re.compile(rf"[{STOPS}…][{CLOSING}]*$")
_FULL_STOP = re.compile(rf"(?m)(?<!\.)[.{signs_meaning('.')}{CLAUSE_STOPS}]$")
_SOUND = re.compile(r"[\[(（【].*[\])）】]$|[♪♫]")
_BREAK = regex.compile(rf"\{{[^{{}}]*\}}(*SKIP)(*FAIL)|(?<= )(?=\S)|(?<={wrapping_characters()})(?=\p{{L}}|<[gx])")


class _Cue(NamedTuple):
    start: int  # of its text in the file
    end: int
    shown_at: float
    hidden_at: float
    speaker: str


class _Speech(NamedTuple):
    """Lines of a cue that belong together."""

    start: int
    end: int
    cue: _Cue
    lead: str  # a position, a speaker's tag or dash, and tags around all the words
    words: str
    tail: str
    is_alone: bool  # in its cue


class Subtitles(Spliced):
    """SubRip. The other formats differ in how their cues are found, and in their markup."""

    markup = regex.compile(_TAGS + r"|\{(?:\\|[A-Za-z]:)[^{}]*\}")
    cue_end = regex.compile(r"[\r\n][\ufeff \t]*\d+\s*\Z")  # the next one's number
    line = re.compile(r"[^\r\n]+")
    line_break = ""  # in a cue, where that is not the file's line end

    def __init__(self, file: InputFile) -> None:
        text, self._inline, self._is_right_to_left = file.text(), Inline(), is_right_to_left(file.to)
        self.line_break = self.line_break or next((end for end in ("\r\n", "\r") if end in text), "\n")
        cues = list(self.cues(text, file.name))
        header = text[: cues[0].start] if cues else ""
        places = list(declarations(r"[\r\n]Language: *([\w-]+)", header, public_tag(file.to)))
        for sentence in _sentences([one for cue in cues for one in self._speeches(text, cue) if one.words]):
            source = unwrapped("\n".join(speech.words for speech in sentence))
            places.append(Place(sentence[0].start, sentence[-1].end, [source], partial(self._write, sentence, source)))
        super().__init__(file, text, places)

    def cues(self, text: str, name: str) -> Iterator[_Cue]:
        times, rest = list(_TIMES.finditer(text)), _TIMES.sub(" ", text)
        stray = re.search(r"(?<![^\r\n])[ \t]*\d+:.*-->", rest)
        if stray or not (times or re.match(r"\s*(WEBVTT|\Z)", text)):
            line = len(rest[: stray.end()].splitlines()) if stray else 1
            raise UserError(f"{name}, line {line}: not SubRip or WebVTT; write times as 00:00:01,000 --> 00:00:02,000")
        for one, end in zip(times, [*(one.start() for one in times[1:]), len(text)], strict=False):
            body = self.cue_end.split(text[one.end() : end], maxsplit=1)[0]
            speaker = "".join(_VOICE.findall(body)[-1:])
            yield _Cue(one.end(), one.end() + len(body), _seconds(one[1]), _seconds(one[2]), speaker)

    def unescaped(self, text: str) -> str:
        return text

    def escaped(self, text: str) -> str:
        return text.replace("-->", "→")

    def _speeches(self, text: str, cue: _Cue) -> Iterator[_Speech]:
        """A line begins a speech if it has a new speaker or a new sentence."""
        groups, before = list[list[re.Match[str]]](), ""
        for line in (line for line in self.line.finditer(text, cue.start, cue.end) if line[0].strip()):
            plain = self.unescaped(self.markup.sub("", _DROPPED.sub("", line[0]))).strip()
            if not groups or re.match(_DASH, plain) or _VOICE.search(line[0]) or _is_complete(before, plain):
                groups.append([])
            groups[-1].append(line)
            before = plain
        for lines in groups:
            joined = re.sub(r"</([ibu])>\n<\1>", "\n", _DROPPED.sub("", "\n".join(line[0] for line in lines)))
            shown = unwrapped(self._inline.shown(joined, self.markup, self.unescaped))
            yield _Speech(lines[0].start(), lines[-1].end(), cue, *_peeled(shown), len(groups) == 1)

    def _write(self, sentence: list[_Speech], source: str, translation: str) -> str:
        self._inline.check(source, translation)
        written, done = "", sentence[0].start
        shares = _shared(unwrapped(translation), [_widths(speech.words)[-1] + 1 for speech in sentence])
        for speech, words in zip(sentence, shares, strict=True):
            is_wide = speech.is_alone and _widths(speech.lead + words)[-1] > _COLUMNS
            text = speech.lead + "\n".join(_cut(words, 0.5, _places(words)) if is_wide else [words]) + speech.tail
            if self._is_right_to_left:  # players lay a line out from the left, which puts its stop at the wrong end
                text = re.sub(r"(?m)^((?:<x\d+/>)*)(.+)", "\\1\u202b\\2\u202c", text)
            written += self._text[done : speech.start]
            written += self.line_break.join(self._inline.written(line, self.escaped) for line in text.split("\n"))
            done = speech.end
        return written


class WebVtt(Subtitles):
    markup = regex.compile(_TAGS + "|<[^<>]*>")
    cue_end = regex.compile(r"\R\R|\R(?<=\S[ \t]*\R)[ \t]+\R")

    def unescaped(self, text: str) -> str:
        return html.unescape(text)

    def escaped(self, text: str) -> str:
        return html.escape(text, quote=False)


class Ass(Subtitles):
    """Advanced SubStation Alpha, and the older SSA."""

    markup = regex.compile(r"\{\\(?:(?P<closes>[ibus]|1?c)0?|(?P<opens>[ibus]|1?c)(?:1|&H\w+&?))\}|\{[^{}]*\}")
    line = re.compile(r"(?:\{[^{}]*\}|(?!\\N)(?<!\\(?=N)).)+")
    line_break = r"\N"

    def cues(self, text: str, name: str) -> Iterator[_Cue]:
        if "[events]" not in text.lower():
            raise UserError(f"{name} is not ASS or SSA, as it has no [Events]; give it its right ending")
        names = list[str]()
        for event in re.finditer(r"(?i)(?<=[\r\n])[ \t]*(?:(Format)|Dialogue):([^\r\n]*)", text):
            fields = dict(zip(names, event[2].split(",", len(names) - 1), strict=False))
            if event[1]:
                names = [name.strip() for name in event[2].lower().split(",")]
            elif not fields.keys() >= {"start", "end", "text"}:
                line = len(text[: event.end()].splitlines())
                raise UserError(f"{name}, line {line}: the event lacks a field, or a Format line above it; add that")
            elif not re.search(r"\\p[1-9]", fields["text"]):  # a drawing
                speaker = ",".join(fields.get(key, "") for key in ("layer", "style", "name", "actor"))
                times = _seconds(fields["start"]), _seconds(fields["end"])
                yield _Cue(event.end() - len(fields["text"]), event.end(), *times, speaker)

    def unescaped(self, text: str) -> str:
        return text.replace(r"\h", "\xa0").replace(r"\n", " ")

    def escaped(self, text: str) -> str:
        """ASS cannot escape its own signs, so their full-width forms stand in."""
        return text.translate(str.maketrans("{}\\", "｛｝＼")).replace("\xa0", r"\h")


def _seconds(time: str) -> float:
    numbers = re.findall(r"\d+(?:\.\d+)?", time.replace(",", "."))[:3]
    return sum(float(number) * 60**power for power, number in enumerate(reversed(numbers)))


def _peeled(words: str) -> tuple[str, str, str]:
    """Splits a speech into its lead, its words and its tail."""
    lead = tail = ""
    while len(tail) < _MOST_TAIL and (edges := _EDGES.fullmatch(words)):
        lead, words, tail = lead + edges[1], edges[2], edges[3] + tail
        if not (element := _ELEMENT.fullmatch(words)):
            break
        lead, words, tail = lead + element[1], element[3], element[4] + tail
    return lead, words, tail


def _is_complete(text: str, following: str) -> bool:
    """True if `following` cannot be more of the same sentence."""
    if _SOUND.match(text) or _SOUND.match(following):
        return True
    if text.endswith(("..", "…")):
        return not following.lstrip(".… ")[:1].islower()
    return bool(_STOP.search(text)) and len(text) in sentence_ends(f"{text} {following}")


def _sentences(speeches: list[_Speech]) -> list[list[_Speech]]:
    """Groups the speeches. Many files have no full stops, so the lack of one counts only in a file that has them."""
    whole = SHORT_TAG.sub("", "\n".join(speech.words for speech in speeches))
    has_stops = 10 * len(_FULL_STOP.findall(whole)) >= len(speeches)
    names = {"I", *regex.findall(r"(?<=[\p{L},] )\p{Lu}\w*", whole)}  # their capitals begin no sentence
    sentences = [speeches[:1]] if speeches else []
    for (one, text), (other, following) in pairwise(zip(speeches, whole.split("\n"), strict=False)):
        word, pause = "".join(re.findall(r"\w+", following)[:1]), other.cue.shown_at - one.cue.hidden_at
        lacks_stop = has_stops and (word in names or not word[:1].isupper())
        runs_on = (word[:1].islower() or text.endswith((",", *PAUSES)) or lacks_stop) and -0.1 < pause <= _LONGEST_PAUSE
        is_new_speaker = other.cue.speaker not in ("", one.cue.speaker) or re.search(_DASH, other.lead)
        is_timed = "<x" in one.words + other.words  # within its cue, as karaoke is
        if (
            not runs_on
            or is_new_speaker
            or is_timed
            or len(sentences[-1]) == _MOST_CUES
            or _is_complete(text, following)
        ):
            sentences.append([])
        sentences[-1].append(other)
    return sentences


def _shared(text: str, sizes: list[int]) -> list[str]:
    """Cuts text into parts in proportion to `sizes`, with no element in two. With too few words, the last repeats."""
    elements = [range(one.start() + 1, one.end()) for one in _ELEMENT.finditer(text)]
    places = [place for place in _places(text) if not any(place in span for span in elements)] if sizes[1:] else []
    if not places:
        return [text] * len(sizes)
    first, rest = _cut(text, sizes[0] / sum(sizes), places[: max(len(places) + 2 - len(sizes), 1)])
    return [first, *_shared(rest, sizes[1:])]


def _places(text: str) -> list[int]:
    """Where the text may be cut."""
    return [one.start() for one in _BREAK.finditer(text) if unicodedata.category(text[one.start() - 1]) != "Ps"]


def _cut(text: str, share: float, places: list[int]) -> list[str]:
    """Cuts text at the place, if there is one, that is nearest to this share of its width."""
    widths = _widths(text)

    def cost(place: int) -> float:
        is_pause = text[max(place - 2, 0) : place].rstrip().endswith((*",;:", *PAUSES, *STOPS))
        return abs(widths[place] - share * widths[-1]) - _PULL * widths[-1] * is_pause

    return [text[: (place := min(places, key=cost))].rstrip(), text[place:]] if places else [text]


def _widths(text: str) -> list[int]:
    """The columns that the text takes up to each of its positions."""
    return [0, *accumulate(map(_width, SHORT_TAG.sub(lambda tag: "\0" * len(tag[0]), text)))]


def _width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Cf", "Cc"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
