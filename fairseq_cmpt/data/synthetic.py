"""Pairs of which a model wrote one side. Their folder has fairseq's usual files, with a kind in place of the split."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fairseq_cmpt.data.pairs import Bitext
from fairseq_cmpt.data.sentences import Sentences
from fairseq_cmpt.text.languages import Direction

TAUGHT, BACK_TRANSLATED = "taught", "back_translated"


def synthetic_texts(folder: Path, real: Sequence[Bitext], directions: Sequence[Direction]) -> Iterator[Bitext]:
    """An epoch shows no more back-translated pairs than real ones, and all of a teacher's."""
    for kind in (TAUGHT, BACK_TRANSLATED):
        for direction in directions:
            sides = [folder / f"{kind}.{'-'.join(direction)}.{language}" for language in direction]
            if Path(f"{sides[0]}.idx").exists():
                source, target = map(Sentences, sides)
                pairs = sum(len(text.source) for text in real if {*text.languages} == {*direction})
                yield Bitext(source, target, direction, 1 if kind == TAUGHT else min(pairs / len(source), 1))
