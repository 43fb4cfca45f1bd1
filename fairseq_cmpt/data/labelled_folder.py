"""The labelled part of a data folder: annotated sentences, NLI pairs, and the label sets."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_cmpt.corpus.labels import LabelSets, read_label_sets
from fairseq_cmpt.nli.pairs import NLI
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ragged import VALUES_ENDING, Ragged


def label_sets(folder: Path, names: Sequence[str]) -> LabelSets:
    stored = read_label_sets(folder)
    for name in names:
        if name not in stored:
            remedy = "make it with cmpt nli prepare" if name == NLI else "prepare it with CoNLL-U that has them"
            raise UserError(f"{folder} has no {name} labels; {remedy}")
    return {name: stored[name] for name in names}


def tagged_texts(folder: Path, split: str) -> dict[str, Ragged]:
    """By language."""
    names = sorted(path.name.removesuffix(VALUES_ENDING) for path in folder.glob(f"{split}.*.tags{VALUES_ENDING}"))
    return {name.split(".")[1]: Ragged(folder / name) for name in names}


def nli_pairs(folder: Path, split: str) -> Ragged | None:
    return Ragged(folder / f"{split}.{NLI}") if (folder / f"{split}.{NLI}{VALUES_ENDING}").exists() else None
