"""`cmpt nli prepare`: the pairs for `cmpt_nli`, and their annotated sentences for `cmpt_tagging`."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_cmpt.annotation.parsing import DEFAULT_PIPELINE, Parser
from fairseq_cmpt.annotation.synsets import with_synsets
from fairseq_cmpt.annotation.words import Sentence, read_conllu
from fairseq_cmpt.corpus.labels import LabelWriter
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.nli.pairs import NLI, Pair, PairFormat, read_labelled_pairs
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.text.wordpieces import AnyTokenizer

logger = logging.getLogger(__name__)

_VALID_SENTENCES = 1000
_MANY_UNKNOWN = 0.05  # of the pieces
_LANGUAGE = "text"  # these sentences need no language


@dataclass(frozen=True)
class NLIDataOptions:
    format: PairFormat = field(default_factory=PairFormat)
    objectives: Sequence[str] = ()
    pipeline: str = DEFAULT_PIPELINE
    annotation: Sequence[Path] = ()  # CoNLL-U files, in place of spaCy's reading of the training pairs


def prepare_nli(
    files: Mapping[str, Path], tokenizer: AnyTokenizer, out: Path, options: NLIDataOptions, overwrite: bool = False
) -> dict[str, Any]:
    """`files` is by split. Writes the data folder `out`, whole or not at all, and returns its report."""
    read = {split: read_labelled_pairs(path, options.format) for split, path in files.items()}
    report: dict[str, Any] = {"pairs": {}, "annotation": {}}
    with new_folder(out, DATA, overwrite) as folder:
        tokenizer.save(folder)
        writer = LabelWriter(folder, tokenizer)
        writer.numbers[NLI] = {label: number for number, label in enumerate(options.format.labels)}
        for split, (pairs, skipped) in read.items():
            logger.info("%s: %s pairs, and %s without a label skipped", split, f"{len(pairs):,}", f"{skipped:,}")
            report["pairs"][split] = {"kept": len(pairs), "unlabelled": skipped}
            _write_pairs(folder, split, pairs, tokenizer, writer.numbers[NLI])
        for split, annotated in _annotation({split: pairs for split, (pairs, _) in read.items()}, options):
            report["annotation"][f"{split}.{_LANGUAGE}"] = writer.write_sentences(split, _LANGUAGE, annotated)
        if missing := [objective for objective in options.objectives if not writer.numbers[objective]]:
            remedy = ", or add them to English with cmpt annotate" * (missing[0] == "synset")
            raise UserError(f"the annotation has no {missing[0]} labels; leave that out of --objectives{remedy}")
        writer.finish()
        write_json(folder / REPORT_FILE, report)
    return report


def _write_pairs(
    folder: Path, split: str, pairs: Sequence[Pair], tokenizer: AnyTokenizer, numbers: Mapping[str, int]
) -> None:
    """Leaves `{split}.nli`: the label's number and the premise's length, then the ids of both sentences."""
    rows = RaggedBuilder(1)
    premises = tokenizer.encode_batch([pair.premise for pair in pairs])
    hypotheses = tokenizer.encode_batch([pair.hypothesis for pair in pairs])
    for pair, premise, hypothesis in zip(pairs, premises, hypotheses, strict=True):
        rows.append([[numbers[pair.label or ""], len(premise), *premise, *hypothesis]])
    rows.save(folder / f"{split}.{NLI}")
    uses = Counter(chain(*premises, *hypotheses))
    unknown = sum(uses[index] for index in tokenizer.banned_ids) / max(uses.total(), 1)
    if unknown > _MANY_UNKNOWN:
        logger.warning("%s: %.0f%% of the pieces are unknown to this encoder; choose another", split, 100 * unknown)


def _annotation(
    pairs: Mapping[str, list[Pair]], options: NLIDataOptions
) -> Iterator[tuple[str, list[Iterator[Sentence]]]]:
    """By split, each file's sentences."""
    if options.annotation:
        yield "train", [read_conllu(path, options.format.encoding) for path in options.annotation]
    elif options.objectives:
        parser = Parser(options.pipeline)
        for split, limit in (("train", None), ("valid", _VALID_SENTENCES)):
            # A premise comes with several hypotheses, and is annotated once.
            texts = list(dict.fromkeys(chain.from_iterable(pair[:2] for pair in pairs[split])))[:limit]
            sentences = parser.parse(texts)
            yield (
                split,
                [with_synsets(sentences) if "synset" in options.objectives and parser.is_english else sentences],
            )
