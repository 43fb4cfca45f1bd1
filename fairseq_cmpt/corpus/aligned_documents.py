"""Turns a corpus's documents into pairs and monolingual text, and draws valid and test from them by document."""

import logging
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fairseq_cmpt.corpus.aligning.documents import Alignment, align_documents
from fairseq_cmpt.corpus.collection import held_out_size
from fairseq_cmpt.corpus.data_folder import DICTIONARY
from fairseq_cmpt.corpus.dictionaries import read_entries
from fairseq_cmpt.corpus.source import DOCUMENT, Source, corpus_name
from fairseq_cmpt.formats.rows import Languages, Notes, Row, Rows
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)

_MOST_HELD_OUT = 0.25  # of the pairs; a document that does not fit gives only its end


class _Part(Source):
    """Some of the text of aligned documents, held in memory."""

    held: list[tuple[int, Row]]
    folder: str

    def rows(self, notes: Notes | None = None, line_break: str = " ") -> Rows:
        return iter(self.held)

    @property
    def corpus(self) -> str:
        return self.folder


def with_documents_aligned(sources: Sequence[Source], seed: int) -> list[Source]:
    """Replaces each source of two documents by its parts."""
    result = [source for source in sources if not source.needs_aligning]
    for pair in dict.fromkeys(tuple(sorted(source.languages)) for source in sources if source.needs_aligning):
        own = [source for source in sources if sorted(source.languages) == list(pair)]
        others = [source for source in own if source.split == "train" and not source.needs_aligning]
        known = read_entries([source for source in own if source.split == DICTIONARY])
        alignments = align_documents([_in_order(one, pair) for one in own if one.needs_aligning], known.get(pair, ()))
        if not others and all(one.fault for one in alignments):
            raise UserError(
                f"no two {'-'.join(pair)} documents gave pairs; give each translation the name of its original, "
                "or if they are monolingual, name them like train.web.zh"
            )
        missing = [split for split in ("valid", "test") if all(source.split != split for source in own)]
        splits = _draw(alignments, missing, sum(source.survey().size for source in others), seed)
        result += [part for one in alignments for part in _parts(one, splits.get(one.source, {})) if part.held]
    return result


def _draw(alignments: Sequence[Alignment], missing: list[str], others: int, seed: int) -> dict[Source, dict[str, int]]:
    """Returns how many of each document's last pairs go to each missing split. `others` is other files' pairs."""
    sizes = {one.source: len(one.pairs) for one in alignments if one.source.split == "train" and not one.fault}
    total = sum(sizes.values())
    if not missing or total < others or not (wanted := held_out_size(total + others)):
        return {}
    # By name, so that a document is held out in all its languages.
    order = sorted(sizes, key=lambda source: zlib.crc32(f"{seed} {source.paths[0].name}".encode(errors="replace")))
    drawn: dict[Source, dict[str, int]] = {}
    counts = dict.fromkeys(missing, 0)
    for source in order:
        split = min(counts, key=counts.__getitem__)
        if counts[split] < wanted and sizes[source] <= _MOST_HELD_OUT * total - sum(counts.values()):
            counts[split] += sizes[source]
            drawn[source] = {split: sizes[source]}
    if min(counts.values()) < wanted / 2:  # the splits share one document, or its end
        source = min(
            (one for one in order if sizes[one] >= wanted * len(missing)), key=sizes.__getitem__, default=order[0]
        )
        size = sizes[source] if sizes[source] <= _MOST_HELD_OUT * total else wanted * len(missing)
        drawn = {source: {split: (size + place) // len(missing) for place, split in enumerate(missing)}}
    for split in missing:
        names = [
            f"{'' if sum(own.values()) == sizes[one] else 'the end of '}{one}"
            for one, own in drawn.items()
            if split in own
        ]
        logger.info("the %s set is from %s", split, ", ".join(names))
    return drawn


def _parts(alignment: Alignment, drawn: Mapping[str, int]) -> Iterator[_Part]:
    source, rows = alignment.source, [(pair.sides[0][0].line, pair.row) for pair in alignment.pairs]

    def part(of: Source, held: Iterable[tuple[int, Row]]) -> _Part:
        one = _Part(*of)
        one.held, one.folder = list(held), corpus_name(Path(os.path.commonpath(list(map(Path.absolute, source.paths)))))
        return one

    for split, count in drawn.items():
        yield part(source._replace(split=split), rows[len(rows) - count :])
        del rows[len(rows) - count :]
    yield part(source, rows)
    # What a held-out passage lost may be the rest of a valid or test sentence.
    for side in range(2) if source.split == "train" and not drawn else ():
        alone = Source((source.paths[side],), "train", (source.languages[side],), DOCUMENT, (source.encodings[side],))
        yield part(alone, ((line, (text,)) for line, text in alignment.lone_sentences(side)))


def _in_order(source: Source, pair: Languages) -> Source:
    flipped = source._replace(paths=source.paths[::-1], languages=pair, encodings=source.encodings[::-1])
    return source if source.languages == pair else flipped
