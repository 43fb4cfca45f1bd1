"""The CoNLL-U files of a corpus, on their way into a data folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_cmpt.annotation.words import Sentence, read_conllu
from fairseq_cmpt.corpus.cleaning import HeldOut
from fairseq_cmpt.corpus.labels import LabelWriter
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.wordpieces import AnyTokenizer


def write_annotation(
    sources: Sequence[Source], folder: Path, tokenizer: AnyTokenizer, held_out: HeldOut, keep_leaks: bool
) -> dict[str, Any]:
    """Returns the counts of each split and language. A valid or test sentence of any kind is not trained on."""
    groups: dict[tuple[str, str], list[Source]] = defaultdict(list)
    for source in sorted(sources, key=lambda source: source.split != "train"):
        groups[source.split, source.languages[0]].append(source)
        if source.split != "train":
            rows = ((normalize(text, tokenizer.normalization),) for _, (text,) in source.rows())
            held_out.add(source.split, source.languages, rows)

    def sentences(source: Source, dropped: Counter[str]) -> Iterator[Sentence]:
        for sentence in read_conllu(source.paths[0], source.encodings[0]):
            row = (normalize(sentence.text, tokenizer.normalization),)
            if source.split == "train" and not keep_leaks and held_out.fault(source.languages, row):
                dropped["leak"] += 1
            else:
                yield sentence

    writer, report = LabelWriter(folder, tokenizer), {}
    for (split, language), files in groups.items():
        dropped = Counter[str]()
        counts = writer.write_sentences(split, language, [sentences(source, dropped) for source in files])
        report[f"{split}.{language}"] = counts | dropped
    writer.finish()
    return report
