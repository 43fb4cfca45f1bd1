"""`cmpt nli prepare`: the pairs for `cmpt_nli`, and their annotated sentences for `cmpt_tagging`."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus import sanity_checks
from fairseq_cmpt.corpus.annotation import DEFAULT_PIPELINE, Parser, with_synsets
from fairseq_cmpt.corpus.history import sentence_key
from fairseq_cmpt.corpus.labels import NLI, LabelWriter
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.formats.conllu import AnnotatedSentence, read_conllu
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.runs.nli.pairs import Pair, PairFormat, over_long_pairs, read_numbered_pairs, refuse_over_long
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA
from fairseq_cmpt.support.ragged import RaggedBuilder
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.support.text_tables import one_line
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_PAPERS_OBJECTIVES = ("pos", "synset")
_VALID_SENTENCES = 1000
_MANY_UNKNOWN = 0.05  # the share of unknown pieces that causes a warning
_LANGUAGE = "text"  # these sentences need no language
_DROP_REASONS = {
    "leak": ("are valid or test pairs too; name the right files", "--keep leak"),
    "too_long": ("are too long for the encoder; choose one with more positions", "--over-long cut"),
}


@dataclass(frozen=True)
class NLIDataOptions:
    format: PairFormat = field(default_factory=PairFormat)
    objectives: Sequence[str] = ()  # tagging objectives; with `annotation`, the paper's by default
    pipeline: str = DEFAULT_PIPELINE
    annotation: Sequence[Path] = ()  # CoNLL-U files, in place of spaCy's reading of the training pairs
    keep: Sequence[str] = ()  # "leak" trains on valid and test pairs too
    over_long: str = "drop"  # "drop" in train and refuse in valid and test; or "cut"

    def __post_init__(self) -> None:
        if self.annotation and not self.objectives:
            object.__setattr__(self, "objectives", _PAPERS_OBJECTIVES)


def prepare_nli(
    files: Mapping[str, Path],
    tokenizer: Tokenizer,
    out: Path,
    options: NLIDataOptions,
    overwrite: bool = False,
    positions: int | None = None,
) -> dict[str, Any]:
    """Writes the data folder `out`, and returns its report. `positions` is the encoder's maximum length, if known."""
    pairs, counts = _clean_pairs(files, tokenizer, options, positions if options.over_long != "cut" else None)
    report: dict[str, Any] = {"pairs": counts, "annotation": {}}
    with new_folder(out, DATA, overwrite) as folder:
        tokenizer.save(folder)
        writer = LabelWriter(folder, tokenizer)
        writer.numbers[NLI] = {label: number for number, label in enumerate(options.format.labels)}
        for split, of_split in pairs.items():
            _write_pairs(folder, split, of_split, tokenizer, writer.numbers[NLI])
        for split, annotated in _annotation(pairs, options):
            report["annotation"][f"{split}.{_LANGUAGE}"] = writer.write_sentences(split, _LANGUAGE, annotated)
        if missing := [objective for objective in options.objectives if not writer.numbers[objective]]:
            remedy = ", or add them to English with cmpt annotate" if missing[0] == "synset" else ""
            raise UserError(f"the annotation has no {missing[0]} labels; leave that out of --objectives{remedy}")
        writer.finish()
        write_json(folder / REPORT_FILE, report)
    return report


def _clean_pairs(
    files: Mapping[str, Path], tokenizer: Tokenizer, options: NLIDataOptions, positions: int | None
) -> tuple[dict[str, list[Pair]], dict[str, dict[str, int]]]:
    """Returns the pairs and their counts, by split. Only training pairs are dropped."""
    read = {split: read_numbered_pairs(path, options.format) for split, path in files.items()}
    texts: dict[str, list[Row]] = {split: [pair[:2] for _, pair in numbered] for split, (numbered, _) in read.items()}
    scored = [] if "leak" in options.keep else [split for split in files if split != "train"]
    if len(scored) == 2:
        sanity_checks.refuse_same_sets(files["valid"], texts["valid"], files["test"], texts["test"])
    held_out = {tuple(map(sentence_key, row)) for split in scored for row in texts[split]}

    pairs, counts = {}, {}
    for split, (numbered, unlabelled) in read.items():
        faults: dict[int, str] = {}  # the reason for dropping a pair, by its index
        if positions:
            faults |= dict.fromkeys(over_long_pairs(tokenizer, positions, texts[split]), "too_long")
            if faults and split != "train":
                refuse_over_long(f"{files[split]}, line {numbered[min(faults)][0]}", positions)
        if split == "train" and held_out:
            faults |= {n: "leak" for n, row in enumerate(texts[split]) if tuple(map(sentence_key, row)) in held_out}
        if (lost := Counter(faults.values())).total() > len(numbered) / 2:
            reason = lost.most_common()[0][0]
            cause, flag = _DROP_REASONS[reason]
            raise UserError(f"{files[split]}: {lost[reason]:,} of its {len(numbered):,} pairs {cause}, or pass {flag}")
        pairs[split] = [pair for place, (_, pair) in enumerate(numbered) if place not in faults]
        counts[split] = {"kept": len(pairs[split]), "unlabelled": unlabelled, **lost}
        left_out = ", ".join(f"{why} {count:,}" for why, count in counts[split].items() if count and why != "kept")
        example = "".join(f"\n  {name}: {one_line(text[:60])}" for name, text in pairs[split][0]._asdict().items())
        kept = f"{len(pairs[split]):,} {split} pairs"
        logger.info("%s: %s%s%s", files[split], kept, left_out and f"; left out: {left_out}", example)
    return pairs, counts


def _write_pairs(
    folder: Path, split: str, pairs: Sequence[Pair], tokenizer: Tokenizer, numbers: Mapping[str, int]
) -> None:
    """Writes `{split}.nli`. A row has the label's number, the premise's length, and the ids of both sentences."""
    rows = RaggedBuilder(1)
    premises = tokenizer.encode_batch([pair.premise for pair in pairs])
    hypotheses = tokenizer.encode_batch([pair.hypothesis for pair in pairs])
    for pair, premise, hypothesis in zip(pairs, premises, hypotheses, strict=True):
        rows.append([[numbers[pair.label or ""], len(premise), *premise, *hypothesis]])
    rows.save(folder / f"{split}.{NLI}")
    uses = Counter(chain(*premises, *hypotheses))
    unknown = sum(uses[index] for index in tokenizer.control_ids) / max(uses.total(), 1)
    if unknown > _MANY_UNKNOWN:
        logger.warning("%s: %.0f%% of the pieces are unknown to this encoder; choose another", split, 100 * unknown)


def _annotation(
    pairs: Mapping[str, list[Pair]], options: NLIDataOptions
) -> Iterator[tuple[str, list[Iterator[AnnotatedSentence]]]]:
    """Yields each split with its annotated sentences, as one iterator per file."""
    if options.annotation:
        yield "train", [read_conllu(path, options.format.encoding) for path in options.annotation]
    elif options.objectives:
        parser = Parser(options.pipeline)
        for split, limit in (("train", None), ("valid", _VALID_SENTENCES)):
            # A premise comes with several hypotheses, and is annotated once.
            texts = list(dict.fromkeys(chain.from_iterable(pair[:2] for pair in pairs[split])))[:limit]
            sentences = parser.parse(texts)
            if "synset" in options.objectives and parser.is_english:
                sentences = with_synsets(sentences)
            yield split, [sentences]
