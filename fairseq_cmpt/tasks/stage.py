"""What both CMPT stages share: the data folder, noise, sampling, and annotated sentences."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Optional

import torch

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.labels import label_sets, parse_objectives
from fairseq_cmpt.criterions.weighted import Sample
from fairseq_cmpt.models.cmpt import CMPTModel, NetworkModel
from fairseq_cmpt.models.dictionaries import PieceDictionary, TextDictionary
from fairseq_cmpt.nn.attention import Attention
from fairseq_cmpt.nn.families import Families
from fairseq_cmpt.nn.quick_start import resemble_by_spelling, start_quickly
from fairseq_cmpt.nn.roles import WeightRole
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.base import CMPTTask, TaskConfig
from fairseq_cmpt.tasks.batches.augmentation import Augmentation, AugmentationConfig
from fairseq_cmpt.tasks.batches.labelled import TaggedDataset, TaggedSupply, tagged_texts
from fairseq_cmpt.tasks.batches.noise import SpanNoise
from fairseq_cmpt.tasks.batches.pairs import Bitext, PairDataset
from fairseq_cmpt.text.languages import Direction, one_way
from fairseq_cmpt.text.lexicon import Lexicon, mean_lexicon
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.translation.fairseq_engine import ensemble_card

logger = logging.getLogger(__name__)

_HEAD_LOSSES = {"mask_decoder": "mlm", "similarity_decoder": "contrastive"}
_LAST_DROPOUT = 1 / 3  # the share of --dropout that is left at the end of a ramped run


@dataclass
class StageConfig(TaskConfig, AugmentationConfig):
    sampling_temperature: float = flag(1.5, "1 follows the corpus sizes; higher evens out the languages")
    short_first: int = flag(0, "in the first N epochs, skip some of the longest 20%% of the examples, fewer each epoch")
    mixed_batches: bool = flag(False, "draw batches at random, not by length, where the CPU kernels make padding free")
    dropout_ramp: int = flag(0, "raise the dropout from 0 over N epochs; it falls again as cmpt_hold ends")
    denoising_share: float = flag(0.0, "code-switched monolingual lines to denoise, per translated pair")
    synthetic: Optional[str] = flag(None, "also train on the synthetic pairs that cmpt train wrote to this folder")
    quick_start: bool = flag(False, "start a new model from a lexicon of the training pairs; for short runs")
    piece_families: bool = flag(False, "with cmpt_muon, pieces that share letters or a translation learn together")
    mask_rate: float = flag(0.15, "share of source tokens under noise")
    max_span: int = flag(3, "longest run of masked tokens")
    objectives: Optional[str] = flag(None, "also tag the folder's annotated sentences: any of pos,parent,synset")
    tagged_share: float = flag(0.25, "annotated sentences for each example of a batch")


class StageTask(CMPTTask):
    decoder_loss: ClassVar[str]
    tokenizer: Tokenizer
    folder: DataFolder
    model: CMPTModel | None
    _stale_heads: tuple[str, ...] = ()
    _epoch, _noise_ceiling = 1, 1.0

    def __init__(self, cfg: StageConfig) -> None:
        if cfg.sampling_temperature <= 0 or not 0 < cfg.tagged_share <= 1:
            raise UserError("--sampling-temperature must be above 0, and --tagged-share in (0, 1]")
        if not cfg.denoising_share >= 0:
            raise UserError("--denoising-share must be 0 or more")
        self.folder = DataFolder(Path(cfg.data))
        if self.folder.is_stock and cfg.init_from and Path(cfg.init_from).exists():
            start = StoredModel.load(Path(cfg.init_from)).card.translating_tokenizer()
            self.folder.read_as(start.with_languages(self.folder.tokenizer.languages))
        super().__init__(cfg, self.folder.tokenizer, label_sets(self.folder.path, parse_objectives(cfg.objectives)))
        self.dictionary = TextDictionary(self.tokenizer)

    @classmethod
    def load_dictionary(cls, filename: str) -> PieceDictionary:
        return PieceDictionary.load(filename)

    @property
    def source_dictionary(self) -> TextDictionary:
        return self.dictionary

    @property
    def target_dictionary(self) -> TextDictionary:
        return self.dictionary

    def trained_pairs(self) -> list[Direction]:
        return self.folder.pairs(self.cfg.train_subset)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> NetworkModel:
        model = super().build_model(cfg, from_checkpoint)
        starts_quickly = self.cfg.quick_start and not self.start
        if from_checkpoint or not (starts_quickly or self.cfg.piece_families):
            return model
        texts = [self.tokenizer.piece_text(index) for index in range(len(self.tokenizer))]
        embedding, lexicon = model.model.shared.weight, list(map(torch.from_numpy, self._lexicon()))
        if starts_quickly:
            resemble_by_spelling(embedding, texts)
            start_quickly(model.model, *lexicon)
        if self.cfg.piece_families:
            WeightRole(families=Families(texts, *lexicon)).give_to(embedding)
        return model

    def build_criterion(self, cfg: Any) -> torch.nn.Module:
        criterion = super().build_criterion(cfg)
        losses = getattr(criterion, "weights", ())
        self._stale_heads = tuple(head for head, loss in _HEAD_LOSSES.items() if loss not in losses)
        return criterion

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        if self.start and self.model is None and self.folder.is_stock:
            self._adopt(self.start.translating_tokenizer(), if_the_folder_can=True)

    def load_model_folder(self, path: str) -> CMPTModel:
        """Loads a model folder for `--path`. The data folder only supplies text, so it may have another vocabulary."""
        stored = StoredModel.load(Path(path))
        tokenizer = stored.card.translating_tokenizer()
        if self.model is None:
            self._adopt(tokenizer)
        elif tokenizer != self.tokenizer:
            raise UserError(f"{path} has another vocabulary than the models before it; an ensemble needs one for all")
        self.start = ensemble_card([self.start, stored.card]) if self.model and self.start else stored.card
        self.model = CMPTModel(stored.network(), self.dictionary)
        return self.model

    def card(self) -> ModelCard:
        dataset, copied = self.datasets.get(self.cfg.train_subset), {*(self.start.copied_ids if self.start else ())}
        seen = {language: set(ids) for language, ids in self._seen_pieces.items()}
        if seen and isinstance(dataset, PairDataset):
            copied |= dataset.copied_pieces
            for language, ids in (*dataset.synthetic_pieces, *dataset.sampled_pieces):
                seen.setdefault(language, set()).update(ids)
        shortlists = {language: tuple(sorted(ids)) for language, ids in sorted(seen.items()) if ids}
        copied_ids = tuple(sorted(copied))
        return replace(super().card(), shortlists=shortlists, copied_ids=copied_ids, stale_heads=self._stale_heads)

    def begin_epoch(self, epoch: int, model: CMPTModel) -> None:
        self._epoch = epoch

    def begin_update(self, samples: list[Sample], noise_ceiling: float) -> list[Sample]:
        """Sets the dropout, and rebuilds prefetched batches when the noise decays."""
        assert self.model is not None
        self._noise_ceiling, network = noise_ceiling, self.model.model
        augmentation = Augmentation(self.tokenizer, self.cfg)
        if ramp := self.cfg.dropout_ramp:
            most = _LAST_DROPOUT + (1 - _LAST_DROPOUT) * noise_ceiling
            network.set_dropout(network.config.dropout * min(augmentation.ramp(self._epoch, ramp), most))
        if not self.cfg.target_splitting or noise_ceiling >= augmentation.sampling_strength(self._epoch):
            return samples
        return [sample and self.training_batch(sample["examples"].tolist()) for sample in samples]

    def training_batch(self, examples: list[int]) -> Sample:
        return self.dataset(self.cfg.train_subset).collater(examples, self._noise_ceiling)

    def pair_dataset(
        self, split: str, texts: Sequence[Bitext], noise: SpanNoise | None, both_directions: bool = False
    ) -> PairDataset:
        dataset = PairDataset(
            texts,
            self.tokenizer,
            noise=noise,
            both_directions=both_directions,
            temperature=self.cfg.sampling_temperature if self.is_training(split) else 1.0,
            short_first=max(self.cfg.short_first - self.cfg.earlier_passes, 0) if self.is_training(split) else 0,
            mixes_lengths=self.cfg.mixed_batches and self.is_training(split) and self._padding_is_free(),
            seed=self.cfg.seed,
            max_length=self.model and min(self.model.max_positions()),
            tagged=self._tagged_supply(split),
            augmentation=Augmentation(self.tokenizer, self.cfg) if self.is_training(split) else None,
        )
        logger.info("%s: %d examples from %d texts", split, len(dataset), len(texts))
        if dataset.too_long:
            logger.warning(
                "%s: the loss skips what is longer than the model's positions (%d of %d examples); "
                "translation splits such lines, and --max-source-positions and --max-target-positions raise the limit",
                *(split, dataset.too_long, len(dataset)),
            )
        return dataset

    @cached_property
    def target_counts(self) -> torch.Tensor:
        """How often each piece is a target in an epoch."""
        return torch.from_numpy(self.dataset(self.cfg.train_subset).target_counts(len(self.tokenizer))).float()

    def span_noise(self, kind: str = "mask") -> SpanNoise:
        return SpanNoise(self.tokenizer, self.cfg.mask_rate, self.cfg.max_span, kind)

    @cached_property
    def _seen_pieces(self) -> dict[str, set[int]]:
        """The pieces of all the model's training text, by language. Empty for an import, whose text is unknown."""
        if self.start and not self.start.shortlists:
            return {}
        seen = self.folder.pieces_by_language(self.cfg.train_subset)
        for language, ids in self.start.shortlists.items() if self.start else ():
            seen.setdefault(language, set()).update(ids)
        return seen

    def _adopt(self, tokenizer: Tokenizer, if_the_folder_can: bool = False) -> None:
        if self.folder.read_as(tokenizer) or not if_the_folder_can:
            self.tokenizer = tokenizer
            self.dictionary.use(tokenizer)

    def _padding_is_free(self) -> bool:
        assert self.model is not None
        attentions = (part for part in self.model.modules() if isinstance(part, Attention))
        return all(attention.has_kernel(self.model.model.shared.weight) for attention in attentions)

    def _lexicon(self) -> Lexicon:
        """Returns one lexicon into each pair's better-connected language, so that all languages align."""
        pairs = one_way(self.trained_pairs())
        partners = Counter(language for pair in pairs for language in pair)
        pairs = [(a, b) if partners[a] <= partners[b] else (b, a) for a, b in pairs]
        return mean_lexicon([self.folder.lexicon(pair, self.cfg.train_subset) for pair in pairs])

    def _tagged_supply(self, split: str) -> TaggedSupply | None:
        if not (self.labels and self.model and (texts := tagged_texts(self.folder.path, split))):
            return None
        positions, parents = self.model.max_positions()[0], self.labels.get("parent", ())
        tagged = TaggedDataset(texts, self.tokenizer, positions, self.cfg.seed, parents)
        logger.info("%s: %d annotated sentences in %s", split, len(tagged), ", ".join(texts))
        share = self.cfg.tagged_share if self.is_training(split) else None
        return TaggedSupply(tagged, share, self.cfg.sampling_temperature)
