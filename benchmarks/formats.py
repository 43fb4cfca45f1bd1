"""The time to read, translate and write a document of each format, at a usual size and at ten times that."""

import json
import random
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice, pairwise

import yaml

import fairseq_cmpt
from benchmarks import office_samples as office
from benchmarks.bench import Bench, Figures, Measurement, read_pairs
from benchmarks.quality import Training
from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.text_tables import csv_of
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.translator import Translator


def _marked(texts: Sequence[str], plain: str = "{}", bold: str = "<b>{}</b>") -> Iterator[str]:
    """Each text as XML in three runs. In every fifth text, the middle one is bold."""
    for number, words in enumerate(escape(text, quote=False).split(" ") for text in texts):
        first, middle, last = " ".join(words[:2]) + " ", " ".join(words[2:4]), " " + " ".join(words[4:])
        yield plain.format(first) + (plain if number % 5 else bold).format(middle) + plain.format(last)


def _each(form: str, texts: Iterator[str] | Sequence[str]) -> str:
    return "".join(form.format(text, number=number) for number, text in enumerate(texts, 1))


def _docx(texts: Sequence[str]) -> bytes:
    font = '<w:rFonts w:ascii="Arial" w:hAnsi="Arial"/><w:sz w:val="22"/>'
    return office.docx(
        _each("<w:p>{}</w:p>", _marked(texts, office.run("{}", font), office.run("{}", f"{font}<w:b/>")))
    )


def _pptx(texts: Sequence[str]) -> bytes:
    runs = list(_marked(texts, *(f'<a:r><a:rPr b="{bold}"/><a:t>{{}}</a:t></a:r>' for bold in "01")))
    return office.pptx(*(office.shape(_each("<a:p>{}</a:p>", runs[n : n + 6])) for n in range(0, len(runs), 6)))


def _odt(texts: Sequence[str]) -> bytes:
    bold = '<text:span text:style-name="Strong">{}</text:span>'
    return office.odt(_each("<text:p>{}</text:p>", _marked(texts, bold=bold)))


def _xliff(texts: Sequence[str]) -> str:
    units = _each(
        '<trans-unit id="{number}"><source>{}</source></trans-unit>\n', _marked(texts, bold='<g id="1">{}</g>')
    )
    return f'<xliff version="1.2"><file><body>{units}</body></file></xliff>'


def _qt(texts: Sequence[str]) -> str:
    messages = _each(
        '<message><source>{}</source><translation type="unfinished"/></message>\n', _marked(texts, bold="{}")
    )
    return f"<TS><context>{messages}</context></TS>"


def _halves(texts: Sequence[str]) -> list[str]:
    """Each text in two parts, as cues have it."""
    return [" ".join(part) for words in map(str.split, texts) for part in (words[:6], words[6:]) if part]


def _cues(form: str, texts: Sequence[str]) -> str:
    times = [f"{second // 3600}:{second // 60 % 60:02}:{second % 60:02}" for second in range(2 * len(texts) + 1)]
    return "".join(form.format(*span, text) for span, text in zip(pairwise(times), _halves(texts), strict=False))


def _markdown(texts: Sequence[str]) -> str:
    return _each("{}\n\n", [textwrap.fill(text) for text in _marked(texts, bold="**{}**")])


def _android(texts: Sequence[str]) -> str:
    strings = [text.replace("'", r"\'").replace('"', r"\"") for text in _marked(texts)]
    return "<resources>\n" + _each('<string name="s{number}">{}</string>\n', strings) + "</resources>"


# By ending, how to make a document that holds these texts. A table has them in its column `text`.
SAMPLES: dict[str, Callable[[Sequence[str]], str | bytes]] = {
    ".docx": _docx,
    ".pptx": _pptx,
    ".odt": _odt,
    ".epub": lambda texts: office.epub(*(_each("<p>{}</p>", _marked(texts[n::4])) for n in range(4))),
    ".xlsx": lambda texts: office.xlsx([["id", "text"], *enumerate(_marked(texts, bold="{}"))]),
    ".csv": lambda texts: csv_of([["id", "text"], *enumerate(texts)]),
    ".po": lambda texts: _each('msgid "{}"\nmsgstr ""\n\n', [text.replace('"', "'") for text in texts]),
    ".ts": _qt,
    ".xlf": _xliff,
    ".srt": lambda texts: _each("{number}\n00:00:01,000 --> 00:00:02,000\n{}\n\n", texts),
    ".vtt": lambda texts: "WEBVTT\n\n" + _cues("0{}.000 --> 0{}.000\n{}\n\n", texts),
    ".ass": lambda texts: "[Events]\nFormat: Start, End, Text\n" + _cues("Dialogue: {}.00,{}.00,{}\n", texts),
    ".md": _markdown,
    ".json": lambda texts: json.dumps(dict(enumerate(texts)), indent=2),
    ".yml": lambda texts: yaml.safe_dump(dict(enumerate(texts)), allow_unicode=True),
    ".xml": _android,
    ".html": lambda texts: "<!DOCTYPE html>\n" + _each("<p>{}</p>\n", _marked(texts)),
    ".txt": lambda texts: _each("{}\n", texts),
}


@dataclass(frozen=True, kw_only=True)
class Formats(Measurement):
    """Each paragraph is the first half of one real sentence and the second half of another, so none is repeated."""

    model: Training
    direction: str
    paragraphs: tuple[int, ...]

    def measure(self, bench: Bench) -> Figures:
        (corpus,), to = bench.folders(self), self.direction.split("-")[1]
        translator = fairseq_cmpt.load(self.model.trained(bench) / "model").translator
        sentences = [source for source, _ in read_pairs(corpus, "train", self.direction)]
        return {ending: timings(translator, to, ending, sentences, self.paragraphs) for ending in SAMPLES}


def timings(translator: Translator, to: str, ending: str, sentences: list[str], sizes: Sequence[int]) -> list[Figures]:
    figures = []
    for size in (2, *sizes):  # the first only imports the format's libraries
        sample = SAMPLES[ending](list(islice(_spliced(sentences), size)))
        content, start = sample.encode() if isinstance(sample, str) else sample, time.process_time()
        document = open_document(content, ending, to, FileOptions(columns="text"))
        texts, read = [segment.text for segment in document.segments], time.process_time()
        results = translator.results(texts, to, handling=Handling(html=document.is_html))
        translated = time.process_time()
        document.filled(results)
        seconds = {
            "reading": read - start,
            "translating": translated - read,
            "writing": time.process_time() - translated,
        }
        figures.append({"paragraphs": size, **seconds})
    return figures[1:]


def _spliced(sentences: list[str]) -> Iterator[str]:
    rng = random.Random(0)
    while True:
        first, second = (sentence.split() for sentence in rng.choices(sentences, k=2))
        yield " ".join(first[: len(first) // 2] + second[len(second) // 2 :])
