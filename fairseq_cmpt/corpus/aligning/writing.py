"""Writes aligned documents as a table or a translation memory, and as a page that shows both sides."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from fairseq_cmpt.corpus.aligning.documents import Alignment, Passage, summary
from fairseq_cmpt.metrics.pages import render
from fairseq_cmpt.support.text_tables import csv_of, one_line
from fairseq_cmpt.text.languages import standard_tag

PAIR_ENDINGS = (".tsv", ".csv", ".tmx")

_DOUBTFUL = 0.85  # a pair with a lower score is marked
_MOST_SHOWN = 5000  # passages on the page


def pairs_as_text(alignments: Sequence[Alignment], ending: str, folder: Path) -> str:
    """Returns a file with one of `PAIR_ENDINGS`. Each document is named by its first side's path within `folder`."""
    rows = [(*alignments[0].source.languages, "score", "document", "place_a", "place_b")]
    for one in alignments:
        name = one_line(one.source.paths[0].relative_to(folder).as_posix())
        rows += [(*passage.row, f"{passage.score:.2f}", name, *passage.lines) for passage in one.pairs]
    if ending == ".tmx":
        return _memory(rows)
    # Excel takes CSV for UTF-8 only after a byte-order mark.
    return "\ufeff" + csv_of(rows, ",") if ending == ".csv" else csv_of(rows, "\t")


def page_of(alignments: Sequence[Alignment]) -> str:
    """Returns HTML. Of a long text, it shows only each document's first doubtful places."""
    is_whole = sum(len(one.passages) for one in alignments) <= _MOST_SHOWN
    share = max(_MOST_SHOWN // len(alignments), 10)
    return render(
        "alignment.html",
        documents=[
            (one, one.passages if is_whole else list(islice(_doubts(one.passages), share))) for one in alignments
        ],
        pair=alignments[0].source.languages,
        summary=summary(alignments),
        is_whole=is_whole,
        doubtful=_DOUBTFUL,
    )


def _memory(rows: Sequence[Sequence[str]]) -> str:
    """Returns TMX 1.4 of a table whose first two columns are the languages."""
    (source, target, *properties), add = rows[0], ElementTree.SubElement
    tags, root = (standard_tag(source), standard_tag(target)), ElementTree.Element("tmx", version="1.4")
    tool = {"creationtool": "fairseq_cmpt", "creationtoolversion": version("fairseq_cmpt"), "o-tmf": "fairseq_cmpt"}
    add(root, "header", tool, segtype="sentence", adminlang="en", srclang=tags[0], datatype="plaintext")
    body = add(root, "body")
    for row in rows[1:]:
        unit = add(body, "tu")
        for name, value in zip(properties, row[2:], strict=True):
            add(unit, "prop", type=f"x-{name}").text = value
        for tag, text in zip(tags, row[:2], strict=True):
            add(add(unit, "tuv", {"xml:lang": tag}), "seg").text = text
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _doubts(passages: Sequence[Passage]) -> Iterator[Passage]:
    """Yields the doubtful passages, with the one before and the one after each."""
    for place, passage in enumerate(passages):
        if any(one.score < _DOUBTFUL for one in passages[max(place - 1, 0) : place + 2]):
            yield passage
