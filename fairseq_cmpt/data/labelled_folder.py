"""The labelled part of a data folder: annotated sentences, and the label sets."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_cmpt.corpus.labels import LabelSets, read_label_sets
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ragged import VALUES_ENDING, Ragged


def label_sets(folder: Path, names: Sequence[str], remedy: str = "prepare it with CoNLL-U that has them") -> LabelSets:
    stored = read_label_sets(folder)
    for name in names:
        if name not in stored:
            raise UserError(f"{folder} has no {name} labels; {remedy}")
    return {name: stored[name] for name in names}


def tagged_texts(folder: Path, split: str) -> dict[str, Ragged]:
    """By language."""
    names = sorted(path.name.removesuffix(VALUES_ENDING) for path in folder.glob(f"{split}.*.tags{VALUES_ENDING}"))
    return {name.split(".")[1]: Ragged(folder / name) for name in names}
