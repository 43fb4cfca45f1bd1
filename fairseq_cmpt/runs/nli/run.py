"""`cmpt nli train`: what each step of a run does for a classifier of sentence pairs."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

from fairseq_cmpt.metrics.classification import score_labels
from fairseq_cmpt.nn.config import MOST_HEAD_LR_FACTOR
from fairseq_cmpt.runs.config import RunConfig
from fairseq_cmpt.runs.nli.pairs import Pair, nli_labels, read_labelled_pairs
from fairseq_cmpt.runs.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.runs.options import apply_user_overrides
from fairseq_cmpt.runs.presets import ADAMW
from fairseq_cmpt.runs.run import Run
from fairseq_cmpt.runs.run_folder import ENCODER_FOLDER, SCORES_FILE, claim
from fairseq_cmpt.runs.state import Plan, Recipe, StageRecipe
from fairseq_cmpt.saved.card import CARD_FILE, ModelCard
from fairseq_cmpt.saved.progress import Budget, Trace
from fairseq_cmpt.saved.readme import without_folders
from fairseq_cmpt.saved.records import read_report
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import fingerprint, model_fingerprint, text_fingerprint
from fairseq_cmpt.support.flags import Options
from fairseq_cmpt.support.ownership import DATA, MODEL, is_complete
from fairseq_cmpt.support.progress_bars import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json

logger = logging.getLogger(__name__)

_VALID_PAIRS = 1000  # in each validation during training
_BLOCK_PAIRS = 512
_MOST_UPDATES_BETWEEN_VALIDATIONS, _LONGEST_WARM_UP = 2000, 4000
_USUAL_UPDATES, _FEWEST_EPOCHS, _MOST_EPOCHS = 1000, 3, 5
_USUAL_RATE, _WIDE_RATE, _USUAL_WIDTH = 5e-5, 3e-5, 768  # a wider encoder is known to collapse at the usual rate
# The paper uses one rate for both, but then the encoder forgets while the new heads learn.
_TAGGING_RATE, _HEADS_RATE = 2e-5, 2e-3


@dataclass(frozen=True)
class NLIConfig(RunConfig):
    OPEN = ("epochs", "lr", "tagging_lr", "heads_lr", "rising_lr", "license")

    corpus: dict[str, Path] = field(default_factory=dict)  # by split
    encoder: str = ""  # a path, or a name on the hub
    data: NLIDataOptions = field(default_factory=NLIDataOptions)
    epochs: float | None = None
    lr: float | None = None
    rising_lr: bool | None = None  # in fine-tuning, higher layers learn faster
    tagging_epochs: float = 1
    tagging_lr: float | None = None  # the encoder's rate during tagging
    heads_lr: float | None = None  # the tagging heads' rate
    batch_size: int = 32
    label_loss: str = "binary"

    @property
    def examples_per_update(self) -> int:
        """The effective batch size, with fairseq's flags counted. It converts epochs to updates."""
        return self.flags.get("batch_size", self.batch_size) * self.flags.get("update_freq", 1) * self.processes

    def resolved(self, pairs: int, width: int) -> "NLIConfig":
        epochs = min(max(round(_USUAL_UPDATES * self.examples_per_update / pairs), _FEWEST_EPOCHS), _MOST_EPOCHS)
        return replace(
            self,
            epochs=self.epochs or epochs,
            lr=self.lr or (_WIDE_RATE if width > _USUAL_WIDTH else _USUAL_RATE),
            rising_lr=self.rising_lr is not False,
            tagging_lr=self.tagging_lr or _TAGGING_RATE,
            heads_lr=self.heads_lr or max(_HEADS_RATE, self.tagging_lr or 0),
        )


@dataclass
class NLIRun(Run[NLIConfig]):
    COMMAND, CONFIG = "cmpt nli train", NLIConfig

    pairs: dict[str, list[Pair]] = field(default_factory=dict)  # by split

    @cached_property
    def start(self) -> Path:
        if not Path(self.config.encoder, CARD_FILE).exists():
            claim(self.folder, ENCODER_FOLDER)
        return encoder_folder(self.config.encoder, self.folder / ENCODER_FOLDER)

    def check(self) -> None:
        config = self.config
        if "max_tokens" in config.flags:
            raise UserError("size the batches with --batch-size and --update-freq, and no --max-tokens")
        self.pairs = {split: read_labelled_pairs(path, config.data.format)[0] for split, path in config.corpus.items()}

    def resolve_config(self) -> dict[str, str | None]:
        """Returns the inputs' fingerprints: a local encoder's is its content, and a hub encoder's is its name."""
        for split in self._scored_splits:
            self.state.sets[split] = text_fingerprint(json.dumps([pair[:2] for pair in self.pairs[split]]))
        config, encoder = self.config, Path(self.config.encoder)
        texts = [*config.corpus.items(), *(("annotation", path) for path in config.data.annotation)]
        return {
            "corpus": fingerprint((path, purpose) for purpose, path in texts),
            "encoder": model_fingerprint(encoder) if encoder.exists() else config.encoder,
        }

    def prepare_data(self) -> None:
        claim(self.folder, "data", "model")
        if not is_complete(data := self.folder / "data", DATA):
            card = ModelCard.load(self.start)
            prepare_nli(
                self.config.corpus, card.tokenizer, data, self.config.data, True, card.config.encoder.max_positions
            )

    def plan_stages(self) -> None:
        report = read_report(self.folder / "data")
        pairs = report["pairs"]["train"]["kept"]
        self.config = config = self.config.resolved(pairs, ModelCard.load(self.start).config.width)
        assert config.epochs and config.tagging_lr and config.heads_lr
        stages = {}
        if config.data.objectives:
            sentences = {name.split(".")[0]: counts["sentences"] for name, counts in report["annotation"].items()}
            factor = round(min(config.heads_lr / (config.flags.get("lr") or config.tagging_lr), MOST_HEAD_LR_FACTOR), 3)
            own: Options = {
                "task": "cmpt_tagging",
                "criterion": "cmpt_tagging",
                "objectives": ",".join(config.data.objectives),
                "lr": config.tagging_lr,
                "head_lr_factor": factor,
                "disable_validation": "valid" not in sentences,
            }
            stages["tagging"] = self._stage(own, config.tagging_epochs, sentences["train"], validations=2)
            if factor > 1 and "head_lr_factor" not in stages["tagging"][0]:
                optimizer = config.flags["optimizer"]
                logger.warning("with --optimizer %s, the tagging heads learn at the encoder's rate", optimizer)
        own = {
            "task": "cmpt_nli",
            "criterion": "cmpt_classification",
            "lr": config.lr,
            "rising_lr": config.rising_lr,
            "valid_lines": _VALID_PAIRS,
            "best_checkpoint_metric": "accuracy",
            "maximize_best_checkpoint_metric": True,
        }
        stages["finetune"] = self._stage(own, config.epochs, pairs, validations=4)
        plan = Plan(Budget(), {name: Trace(updates) for name, (_, updates) in stages.items()})
        recipes = [StageRecipe(name, updates / plan.updates, options) for name, (options, updates) in stages.items()]
        self.state.recipe, self.state.plan = Recipe(recipes), plan
        self.save()

    def score(self) -> None:
        claim(self.folder, SCORES_FILE, *(f"{split}.labels" for split in self._scored_splits))
        if not (self.folder / SCORES_FILE).exists():
            write_json(self.folder / SCORES_FILE, {split: self._scored(split) for split in self._scored_splits})
        self.scores = read_json(self.folder / SCORES_FILE)

    def report(self) -> None:
        self.describe_model(
            texts=[("pairs", path.name, {split: len(self.pairs[split])}) for split, path in self.config.corpus.items()],
            scores={split: {"pairs": of_split} for split, of_split in self.scores.items()},
            started_from=without_folders([self.config.encoder]),
            license=self.config.license,
        )

    @property
    def _scored_splits(self) -> list[str]:
        return [split for split in self.pairs if split != "train"]

    def _stage(self, own: Options, epochs: float, examples: int, validations: int) -> tuple[Options, int]:
        """Returns a stage's options and updates. The rate warms up for an eighth, and then falls linearly to 0."""
        config = self.config
        updates = ceil(epochs * ceil(examples / config.examples_per_update))
        warm_up = min(updates // 8, _LONGEST_WARM_UP)
        shared = {
            "arch": "cmpt_encoder",
            "label_loss": config.label_loss,
            "batch_size": config.batch_size,
            "seed": config.seed,
            "optimizer": ADAMW,
            "weight_decay": 0.01,
            "adam_betas": "0.9,0.999",
            "clip_norm": 1,
            "lr_scheduler": "cmpt_hold",
            "warmup_updates": warm_up,
            "decay_share": 1 - warm_up / updates,
            "check_interval": min(ceil(updates / validations), _MOST_UPDATES_BETWEEN_VALIDATIONS),
        }
        options = apply_user_overrides(shared | own, config.flags)
        if options.get("rising_lr") or options.get("head_lr_factor", 1) != 1:
            options["fp16_no_flatten_grads"] = True  # flattened weights could have only one rate
        return options, updates

    def _scored(self, split: str) -> dict[str, Any]:
        from fairseq_cmpt.nn.hardware import chosen_device
        from fairseq_cmpt.runs.nli.classifier import classify
        from fairseq_cmpt.saved.stored_model import StoredModel

        stored, pairs = StoredModel.load(self.folder / "model"), self.pairs[split]
        network = stored.network().to(chosen_device(self.launch.device))
        predicted = predict_labels(lambda block: classify(network, stored.card, *zip(*block, strict=True)), pairs)
        (self.folder / f"{split}.labels").write_text("".join(f"{label}\n" for label in predicted), encoding="utf-8")
        return score_labels(predicted, [pair.label or "" for pair in pairs], nli_labels(stored.card))


def encoder_folder(encoder: str, place: Path) -> Path:
    """Returns `encoder` as a model folder. A checkpoint or a Hugging Face model is first converted into `place`."""
    if Path(encoder, CARD_FILE).exists():
        return Path(encoder)
    if Path(encoder, "model", CARD_FILE).exists():
        raise UserError(f"{encoder} is a run, and no model; did you mean {Path(encoder, 'model')}?")
    if not is_complete(place, MODEL):
        from fairseq_cmpt.saved.interop.importing import import_model
        from fairseq_cmpt.saved.stored_model import StoredModel

        stored = StoredModel.load(Path(encoder)) if Path(encoder).is_file() else import_model(encoder)
        stored.save(place, overwrite=True)
    return place


def predict_labels(classify: Callable[[list[tuple[str, str]]], Sequence[Any]], pairs: Sequence[Pair]) -> list[str]:
    labels: list[str] = []
    with progress_bar("classifying", len(pairs), "pairs") as bar:
        for start in range(0, len(pairs), _BLOCK_PAIRS):
            block = [(pair.premise, pair.hypothesis) for pair in pairs[start : start + _BLOCK_PAIRS]]
            labels += [prediction.label for prediction in classify(block)]
            bar.update(len(block))
    return labels
