"""An annotated sentence, and its form in CoNLL-U."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

import conllu
from conllu.exceptions import ParseException

from fairseq_cmpt.formats.lines import name_of, read_lines
from fairseq_cmpt.support.errors import UserError

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
# Unused columns are not parsed, so an error in one does not reject the file.
_PARSERS = dict.fromkeys(("xpos", "feats", "deps"), lambda cells, column: None)


class Word(NamedTuple):
    form: str
    lemma: str | None = None
    pos: str | None = None
    parent: int | None = None  # an index into the sentence's words; a root is its own parent
    relation: str | None = None
    synset: str | None = None
    # In a multiword token such as "du" (de + le): that token, and whether this word begins it.
    token: str | None = None
    begins_token: bool = True


class AnnotatedSentence(NamedTuple):
    text: str
    words: Sequence[Word]
    line: int = 0  # where it begins in its file


def read_conllu(path: Path, encoding: str = "utf-8") -> Iterator[AnnotatedSentence]:
    """Yields the sentences of a CoNLL-U file. Empty nodes are left out, because they have no text."""
    return (sentence for _, sentence in read_conllu_blocks(path, encoding) if sentence)


def read_conllu_blocks(path: Path, encoding: str = "utf-8") -> Iterator[tuple[list[str], AnnotatedSentence | None]]:
    """The rows between two blank lines, as they are, with their sentence unless they are only comments."""
    numbered = enumerate(read_lines(path, encoding), start=1)
    for is_sentence, group in groupby(numbered, lambda row: bool(row[1].strip())):
        if not is_sentence:
            continue
        rows, sentence = list(group), None
        where = f"{name_of(path)}, line {rows[0][0]}"
        for number, row in rows:
            if not row.startswith("#") and len(row.split("\t")) != len(_COLUMNS):
                raise UserError(f"{name_of(path)}, line {number}: CoNLL-U needs 10 tab-separated columns in each row")
        try:
            (tokens,) = conllu.parse("\n".join(_for_parser(row) for _, row in rows), _COLUMNS, _PARSERS)
        except (ParseException, ValueError) as error:
            raise UserError(f"{where}: this sentence is no CoNLL-U ({error!s:.80})") from None
        if words := _words(tokens, where):
            sentence = AnnotatedSentence(tokens.metadata.get("text") or _spelled(tokens), words, rows[0][0])
            if locate(sentence.text, words) is None:
                raise UserError(f"{where}: the words do not follow '# text'; mend it, or remove that comment")
        yield [row for _, row in rows], sentence


def rows_with_synsets(rows: Sequence[str], words: Sequence[Word]) -> str:
    """A sentence's own rows, with `Synset=` added to the last column of each word that has none there."""
    remaining, written = iter(words), []
    for row in rows:
        if row.partition("\t")[0].strip().isdecimal() and (word := next(remaining, None)) and word.synset:
            columns, _, misc = row.rstrip(" ").rpartition("\t")
            if "|Synset=" not in f"|{misc}":
                row = f"{columns}\t{'' if misc in ('', '_') else misc + '|'}Synset={word.synset}"
        written.append(row + "\n")
    return "".join(written) + "\n"


def as_conllu(sentence: AnnotatedSentence, number: int) -> str:
    """Formats a sentence as CoNLL-U. It must have no multiword tokens, which spaCy never gives."""
    spans, rows = locate(sentence.text, sentence.words), [f"# sent_id = {number}", f"# text = {sentence.text}"]
    assert spans is not None
    for index, (word, (_, end)) in enumerate(zip(sentence.words, spans, strict=True)):
        head = None if word.parent is None else 0 if word.parent == index else word.parent + 1
        misc = "SpaceAfter=No" if sentence.text[end : end + 1].strip() else None
        cells = (index + 1, word.form, word.lemma, word.pos, None, None, head, word.relation, None, misc)
        rows.append("\t".join("_" if cell is None else str(cell) for cell in cells))
    return rows_with_synsets(rows, sentence.words)


def locate(text: str, words: Sequence[Word]) -> list[tuple[int, int]] | None:
    """Returns each word's span of characters, or None if the words do not spell the text.

    The words of a multiword token share its characters, unless they spell it, as "do" and "n't" do.
    """
    spans: list[tuple[int, int]] = []
    position = 0
    for index, word in enumerate(words):
        if not word.begins_token:
            continue
        surface = word.token or word.form
        start = text.find(surface, position)
        if start < 0 or text[position:start].strip():
            return None
        position = start + len(surface)
        rest = takewhile(lambda part: not part.begins_token, (words[at] for at in range(index + 1, len(words))))
        forms = [part.form for part in (word, *rest)]
        if "".join(forms) != surface:
            spans += [(start, position)] * len(forms)
            continue
        for form in forms:
            spans.append((start, start := start + len(form)))
    return spans


def _for_parser(row: str) -> str:
    """Works around the `conllu` library, which strips each row and reads two spaces as a tab."""
    if row.startswith("#"):
        return row
    first, *middle, last = re.sub("  +", " ", row).split("\t")
    return "\t".join([first.strip() or "_", *middle, last.strip() or "_"])


def _words(tokens: conllu.TokenList, where: str) -> list[Word]:
    ranges = {
        number: (token["form"], number == token["id"][0])
        for token in tokens
        if isinstance(token["id"], tuple) and token["id"][1] == "-"
        for number in range(token["id"][0], min(token["id"][2], len(tokens)) + 1)
    }
    rows = [token for token in tokens if isinstance(token["id"], int)]
    if [row["id"] for row in rows] != list(range(1, len(rows) + 1)) or any(one["id"] is None for one in tokens):
        raise UserError(f"{where}: words must be numbered from 1; is a blank line between two sentences missing?")
    if any(not 0 <= (row["head"] or 0) <= len(rows) for row in rows):
        raise UserError(f"{where}: a word's head is no word of this sentence")
    return [
        Word(
            row["form"],
            _given(row["lemma"]),
            (_given(row["upos"]) or "").upper() or None,
            None if row["head"] is None else (row["head"] or row["id"]) - 1,
            _given(row["deprel"]),
            (row["misc"] or {}).get("Synset"),
            *ranges.get(row["id"], ()),
        )
        for row in rows
    ]


def _spelled(tokens: conllu.TokenList) -> str:
    text, covered = "", 0
    for token in tokens:
        first, kind, last = token["id"] if isinstance(token["id"], tuple) else (token["id"], "-", token["id"])
        if kind == "-" and first > covered:
            text += token["form"] + ("" if (token["misc"] or {}).get("SpaceAfter") == "No" else " ")
            covered = last
    return text.rstrip()


def _given(cell: str | None) -> str | None:
    return None if cell in ("", "_") else cell
