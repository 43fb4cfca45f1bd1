"""Answers `fairseq-generate` and `fairseq-interactive` through our translator, with the search of their flags."""

import logging
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import Any

import torch

from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.generator import Generator
from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language
from fairseq_cmpt.text.results import Handling, Severity
from fairseq_cmpt.text.transforms import transform_for_training
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.search import Batch, SearchOptions
from fairseq_cmpt.translation.translator import STOCK_LENGTH_LIMIT, Translator, usual_length_limit

logger = logging.getLogger(__name__)

Hypotheses = list[dict[str, Any]]
NO_LENGTH_GIVEN = -1  # our default for --max-len-b and --no-repeat-ngram-size
NO_PENALTY_GIVEN = inf  # our default for --lenpen


class CommandEngine(FairseqEngine):
    """Searches with the command's own generator, and with each line's prefix and constraints."""

    def __init__(self, card: ModelCard, models: list[CMPTModel], generator: Generator) -> None:
        super().__init__(card, models)
        self._generator = generator
        self.by_line: dict[str, torch.Tensor] = {}

    def generator(self, options: SearchOptions) -> Generator:
        self._generator.block_repeats(options.blocked_run)
        return self._generator

    def search(self, batches: list[Batch], options: SearchOptions) -> Any:
        lines = [line for batch in batches for line in batch.lines]
        if self.by_line and len(lines) > len(set(lines)):
            raise UserError("a source that is too long for the model cannot have a prefix or constraints; shorten it")
        return super().search(batches, options)

    def guidance(self, batch: Batch) -> dict[str, Any]:
        forced, own = super().guidance(batch), {name: rows[batch.lines] for name, rows in self.by_line.items()}
        for name in forced.keys() & own.keys():
            own[name] = torch.cat([forced[name], own[name]], 1)
        return forced | own


class CommandTranslator:
    """The object that our task gives fairseq's commands in place of a generator."""

    def __init__(
        self, card: ModelCard, models: list[CMPTModel], generator: Generator, flags: Any, to: str, handling: Handling
    ) -> None:
        self.language, self.handling, self.eos = to, handling, generator.eos
        penalty = flags.lenpen if generator.normalize_scores else 0
        blocked = None if flags.no_repeat_ngram_size == NO_LENGTH_GIVEN else flags.no_repeat_ngram_size
        self.options = SearchOptions(
            generator.beam_size, flags.nbest, None if penalty == NO_PENALTY_GIVEN else penalty, blocked
        )
        generator.len_penalty = self.options.length_power
        self.engine = CommandEngine(card, models, generator)
        if getattr(flags, "sampling", False):
            card = replace(card, searches={})
        self.translator = Translator(card, self.engine, _length_limit(flags))

    def translate(self, sample: dict[str, Any], **guidance: torch.Tensor | None) -> list[Hypotheses]:
        dictionary = self.engine.models[0].decoder.dictionary
        if (prefixes := guidance.get("prefix_tokens")) is not None:
            references = _framed_pairs(sample, self.engine.models[0], self.language, self.handling.source)["target"]
            forced = self.engine.tokenizer.target_start_size - 1
            guidance["prefix_tokens"] = references[:, forced : forced + prefixes.shape[1]]
        self.engine.by_line = {name: rows for name, rows in guidance.items() if rows is not None}
        lines = list(map(dictionary.string, sample["net_input"]["src_tokens"]))
        # A prefix or a constraint is for the whole line, as the user gave it.
        handling = replace(self.handling, raw=True) if self.engine.by_line else self.handling
        results = self.translator.translate(lines, self.language, self.options, handling)
        for number, (best, *_) in zip(sample["id"].tolist() if "id" in sample else [], results, strict=False):
            for doubt in (doubt for doubt in best.doubts if doubt.severity > Severity.NOTE):
                logger.warning("S-%d %s", number, doubt.reason)
        return [
            [
                {
                    "tokens": dictionary.encode_line(result.text),
                    "score": result.score,
                    "positional_scores": torch.tensor(result.piece_scores or [0.0]),
                    "alignment": None,
                }
                for result in of_line
            ]
            for of_line in results
        ]


def score_references(
    scorer: Any, models: list[CMPTModel], sample: dict[str, Any], language: str, source: str | None
) -> list[Hypotheses]:
    """Scores the references of a batch, for `--score-reference`."""
    pairs, (source_room, target_room) = _framed_pairs(sample, models[0], language, source), models[0].max_positions()
    if pairs["net_input"]["src_tokens"].shape[1] > source_room or pairs["target"].shape[1] > target_room:
        raise UserError(f"--score-reference takes no sentence of over {min(source_room, target_room)} tokens")
    return scorer.generate(models, pairs)


def _framed_pairs(sample: dict[str, Any], model: CMPTModel, language: str, source: str | None) -> dict[str, Any]:
    """The sample's sources and references, as training would show them to the network."""
    tokenizer, text_of, carried = model.tokenizer, model.decoder.dictionary.string, sample["net_input"]["src_tokens"]
    texts = zip(map(text_of, carried), map(text_of, sample["target"]), strict=True)
    pairs = [transform_for_training(pair, tokenizer.transforms) for pair in texts]
    frame, segmenter = (
        tokenizer.source_frame(language, source and parse_language(source)),
        tokenizer.for_language(language),
    )
    sources = [frame.around(tokenizer.encode(text)) for text, _ in pairs]
    targets = [tokenizer.target_frame(language).around(segmenter.encode(text)) for _, text in pairs]
    tokens, previous, wanted = (
        padded(rows, tokenizer.pad).to(carried.device)
        for rows in (sources, [ids[:-1] for ids in targets], [ids[1:] for ids in targets])
    )
    return {"net_input": {"src_tokens": tokens, "prev_output_tokens": previous}, "target": wanted}


def _length_limit(flags: Any) -> Callable[[int], int]:
    if flags.max_len_b == NO_LENGTH_GIVEN and not flags.max_len_a:
        return usual_length_limit
    constant = STOCK_LENGTH_LIMIT if flags.max_len_b == NO_LENGTH_GIVEN else flags.max_len_b
    return lambda source_pieces: int(flags.max_len_a * source_pieces + constant)
