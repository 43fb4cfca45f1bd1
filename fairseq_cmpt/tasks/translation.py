"""`--task cmpt_translation`: stage 2, fine-tuning, and generation."""

import logging
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq import metrics
from fairseq.tasks import register_task

from fairseq_cmpt.corpus.data_folder import BACK_TRANSLATED, DICTIONARY, TAUGHT
from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.models.cmpt import CMPTModel, NetworkModel
from fairseq_cmpt.models.generator import Generator
from fairseq_cmpt.nn.roles import role_of
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.batches.base import GenerationDataset
from fairseq_cmpt.tasks.batches.noise import CodeSwitching
from fairseq_cmpt.tasks.batches.pairs import Bitext
from fairseq_cmpt.tasks.generation import (
    NO_LENGTH_GIVEN,
    NO_PENALTY_GIVEN,
    CommandTranslator,
    Hypotheses,
    score_references,
)
from fairseq_cmpt.tasks.ignored_flags import command_flag, warn_of_shards
from fairseq_cmpt.tasks.scoring import score_validation
from fairseq_cmpt.tasks.stage import StageConfig, StageTask
from fairseq_cmpt.tasks.weighting import WeightingConfig, piece_speedups, weighted_parts
from fairseq_cmpt.text.indexed import IndexedText, evenly_spaced_rows
from fairseq_cmpt.text.languages import Direction, one_way, parse_direction, parse_directions, parse_language
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.fairseq_engine import ensemble_card

logger = logging.getLogger(__name__)


@dataclass
class TranslationTaskConfig(StageConfig, WeightingConfig):
    lang_pairs: Optional[str] = flag(None, "directions, such as bo-zh,ug-zh; default: the folder's, as named")
    both_directions: bool = flag(False, "put each pair's reverse in its batch (stage 2)")
    source_lang: Optional[str] = flag(None, "the language to translate from", alias="-s")
    target_lang: Optional[str] = flag(None, "the language to translate into", alias="-t")
    raw: bool = flag(False, "leave the translations of fairseq-generate and fairseq-interactive unrepaired")
    score_valid: bool = flag(False, "at each validation, log BLEU, chrF and retrieval accuracy by direction")


@register_task("cmpt_translation", dataclass=TranslationTaskConfig)
class CMPTTranslationTask(StageTask):
    decoder_loss = "translation"

    def __init__(self, cfg: TranslationTaskConfig) -> None:
        super().__init__(cfg)
        self.directions = self._chosen_directions()
        self.has_criterion = False  # True in training and validation, and False in generation
        self._split_to_score: str | None = None
        self._valid_texts: dict[tuple[str, Direction], tuple[list[str], list[str]]] = {}
        named = [cfg.source_lang, cfg.target_lang, *(code for pair in self.directions for code in pair)]
        # A model from --path may bring other languages, and one without tags does not list its source's.
        is_listed = not (command_flag(cfg, "common_eval.path") and self.tokenizer.listing)
        for language in filter(None, named if is_listed else ()):
            self.tokenizer.tag(parse_language(language))

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.set_defaults(
            scoring="cmpt", max_len_b=NO_LENGTH_GIVEN, no_repeat_ngram_size=NO_LENGTH_GIVEN, lenpen=NO_PENALTY_GIVEN
        )

    def target_languages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(target for _, target in self._directions_in_batches()))

    def card(self) -> ModelCard:
        card, trained = super().card(), self._directions_in_batches()
        sources, directions = dict.fromkeys(one for one, _ in trained), dict.fromkeys([*trained, *card.directions])
        return replace(card, sources=tuple(sources), directions=tuple(directions))

    def trained_pairs(self) -> list[Direction]:
        return self.directions

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> NetworkModel:
        model = super().build_model(cfg, from_checkpoint)
        if self.cfg.correction_speedup != 1 and not from_checkpoint:
            speedups, embedding = piece_speedups(self.folder, self.directions, self.cfg), model.model.shared.weight
            role_of(embedding)._replace(row_speedups=torch.from_numpy(speedups)).give_to(embedding)
        return model

    def build_criterion(self, cfg: Any) -> torch.nn.Module:
        self.has_criterion = True
        if bool(self.cfg.source_lang) != bool(self.cfg.target_lang):
            logger.warning("-s or -t alone has no effect here; pass both, or --lang-pairs")
        return super().build_criterion(cfg)

    def load_dataset(self, split: str, **_: Any) -> None:
        if self.has_criterion:
            self._load_for_losses(split)
        else:
            self._load_for_generation(split)

    def build_dataset_for_inference(
        self, src_tokens: list[torch.Tensor], src_lengths: list[int], constraints: torch.Tensor | None = None
    ) -> GenerationDataset:
        return GenerationDataset(src_tokens, None, self.tokenizer.pad, constraints)

    def buffered_read(self, path: str, size: int) -> Iterator[list[str]]:
        """Reads lines for `fairseq-interactive`, whose own reader strips them, and ends them at a lone CR."""
        warn_of_shards(self.cfg)
        lines = read_lines(Path(path))
        return iter(lambda: list(islice(lines, size)), [])

    def build_generator(self, models: list[CMPTModel], args: Any, **options: Any) -> Any:
        if getattr(args, "print_alignment", None):
            raise UserError("cmpt models give no alignments; leave out --print-alignment")
        generator = super().build_generator(models, args, **options | {"seq_gen_cls": Generator})
        if not isinstance(generator, Generator):
            return generator  # --score-reference
        start = self.start or ModelCard(models[0].model.config, self.tokenizer)
        card = ensemble_card([replace(start, config=model.model.config, tokenizer=self.tokenizer) for model in models])
        handling = Handling(self.cfg.source_lang, self.cfg.raw)
        return CommandTranslator(card, models, generator, args, self._target_language(), handling)

    def inference_step(
        self, generator: Any, models: list[CMPTModel], sample: dict[str, Any], **guidance: torch.Tensor | None
    ) -> list[Hypotheses]:
        if isinstance(generator, CommandTranslator):
            return generator.translate(sample, **guidance)
        return score_references(generator, models, sample, self._target_language(), self.cfg.source_lang)

    def get_batch_iterator(self, dataset: Any, **options: Any) -> Any:
        """Also marks the split to score, because every validation begins here, in `fairseq-validate` too."""
        split = next((split for split, loaded in self.datasets.items() if loaded is dataset), "")
        is_scored = self.cfg.score_valid and self.has_criterion and not self.is_training(split)
        self._split_to_score = split if is_scored else None
        return super().get_batch_iterator(dataset, **options)

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: torch.nn.Module) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        if (split := self._split_to_score) and self.model:
            self._split_to_score = None
            pairs = [pair for pair in self._directions_in_batches() if self.folder.has(split, pair)]
            scores = score_validation(self.card(), self.model, {pair: self._valid_text(split, pair) for pair in pairs})
            for name, value in scores.items():
                metrics.log_scalar(name, value, weight=0, round=2)

    def _load_for_losses(self, split: str) -> None:
        directions = one_way(self.directions) if self.cfg.both_directions else self.directions
        if not self.is_training(split):
            directions = [pair for pair in directions if self.folder.has(split, pair)]
        if not directions:
            self.refuse_or_skip(split, f"{self.folder.path} has no parallel {split} text for these languages")
            return
        texts = [Bitext(*self._sides(split, pair), pair) for pair in directions]
        if self.is_training(split) and (self.cfg.copying or self.cfg.swapping or self.cfg.glossing):
            texts = [replace(text, words=self.folder.word_list(text.languages, split)) for text in texts]
        if self.is_training(split):
            others = [*self._dictionaries(texts), *self._synthetic(texts), *self._to_denoise(split)]
            if split == "train":
                texts = [part for text in texts for part in weighted_parts(text, self.folder, self.cfg)]
            texts += others
        noise = self.span_noise() if self.is_training(split) else None
        self.datasets[split] = self.pair_dataset(split, texts, noise, self.cfg.both_directions)

    def _dictionaries(self, real: list[Bitext]) -> Iterator[Bitext]:
        """Yields the dictionaries' entries as pairs. An epoch has no more of them than of real pairs."""
        for text in real:
            if self.folder.has(DICTIONARY, text.languages):
                source, target = self.folder.parallel(DICTIONARY, text.languages)
                assert target is not None
                yield Bitext(source, target, text.languages, min(len(text.source) / len(source), 1))

    def _synthetic(self, real: list[Bitext]) -> Iterator[Bitext]:
        """Yields the synthetic texts. An epoch has no more back-translated pairs than real ones."""
        for kind, direction in product((TAUGHT, BACK_TRANSLATED), self.directions) if self.cfg.synthetic else ():
            sides = [Path(self.cfg.synthetic, f"{kind}.{'-'.join(direction)}.{language}") for language in direction]
            if Path(f"{sides[0]}.idx").exists():
                source, target = map(IndexedText, sides)
                pairs = sum(len(text.source) for text in real if {*text.languages} == {*direction})
                yield Bitext(source, target, direction, 1 if kind == TAUGHT else min(pairs / len(source), 1))

    def _to_denoise(self, split: str) -> Iterator[Bitext]:
        """Yields the monolingual text to denoise. No line is used twice in an epoch, or it would be memorised."""
        monolingual = self.folder.monolingual(split) if self.cfg.denoising_share else []
        if self.cfg.denoising_share and not {*dict(monolingual)} & {target for _, target in self.directions}:
            logger.warning("--denoising-share has no effect: no target language has monolingual text")
        for direction in self.directions:
            if texts := [text for language, text in monolingual if language == direction[1] and len(text)]:
                source, _ = self._sides(split, direction)
                noise = CodeSwitching(self.tokenizer, self.folder.lexicon(direction[::-1], split))
                rate = min(self.cfg.denoising_share * len(source) / sum(map(len, texts)), 1)
                yield from (Bitext(text, text, (direction[1], direction[1]), rate, noise) for text in texts)

    def _load_for_generation(self, split: str) -> None:
        self._target_language()  # refuses a missing -t first
        if len(self.directions) != 1:
            raise UserError("name the language to translate from with -s")
        texts = self.folder.held_out_text(split, self.directions[0])
        sources, *references = (list(map(self.dictionary.encode_line, lines)) for lines in texts)
        shard, shards = command_flag(self.cfg, "dataset.shard_id", 0), command_flag(self.cfg, "dataset.num_shards", 1)
        if not 0 <= shard < min(shards, len(sources)):
            raise UserError(f"--shard-id must be under --num-shards, and under the {len(sources):,} lines of {split}")
        targets, own = references[0] if references else None, slice(shard, None, shards)
        self.datasets[split] = GenerationDataset(sources, targets, self.tokenizer.pad, shard=own)

    def _valid_text(self, split: str, direction: Direction) -> tuple[list[str], list[str]]:
        if (split, direction) not in self._valid_texts:
            sources, references = self.folder.held_out_text(split, direction)
            rows = evenly_spaced_rows(len(sources), self.line_limit(split))
            self._valid_texts[split, direction] = [sources[row] for row in rows], [references[row] for row in rows]
        return self._valid_texts[split, direction]

    def _sides(self, split: str, direction: Direction) -> tuple[IndexedText, IndexedText]:
        source, target = self.folder.parallel(split, direction)
        if target is None:
            raise UserError(f"{self.folder.path} has only one side of {split}.{'-'.join(direction)}")
        return source.evenly_spaced(self.line_limit(split)), target.evenly_spaced(self.line_limit(split))

    def _chosen_directions(self) -> list[Direction]:
        if self.cfg.source_lang and self.cfg.target_lang:
            direction = parse_direction(f"{self.cfg.source_lang}-{self.cfg.target_lang}")
            if self.cfg.lang_pairs and parse_directions(self.cfg.lang_pairs) != [direction]:
                logger.warning("--lang-pairs has no effect beside -s and -t")
            return [direction]
        return parse_directions(self.cfg.lang_pairs) if self.cfg.lang_pairs else self.folder.pairs("train")

    def _directions_in_batches(self) -> list[Direction]:
        reverses = [(target, source) for source, target in self.directions if self.cfg.both_directions]
        return list(dict.fromkeys(self.directions + reverses))

    def _target_language(self) -> str:
        if not self.cfg.target_lang:
            raise UserError(f"name the language to translate into with -t: {', '.join(self.tokenizer.languages)}")
        return parse_language(self.cfg.target_lang)
