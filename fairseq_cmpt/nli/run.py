"""`cmpt nli train`: import, annotate, pre-train, fine-tune, score. Run again, it resumes."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from hashlib import sha256
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.nli.metrics import score_labels
from fairseq_cmpt.nli.options import CHOSEN, NLIOptions
from fairseq_cmpt.nli.pairs import Pair, nli_labels, read_labelled_pairs
from fairseq_cmpt.nli.prepare import prepare_nli
from fairseq_cmpt.nn.config import MOST_HEAD_LR_FACTOR
from fairseq_cmpt.pipeline import format1
from fairseq_cmpt.pipeline.describing import describe_model
from fairseq_cmpt.pipeline.fingerprints import fingerprint, model_fingerprint
from fairseq_cmpt.pipeline.presets import ADAMW
from fairseq_cmpt.pipeline.recipe import linear_decay
from fairseq_cmpt.pipeline.rules import yielding_to
from fairseq_cmpt.pipeline.run_folder import (
    ENCODER_FOLDER,
    SCORES_FILE,
    SETTINGS_FILE,
    claim,
    has_saved_work,
    only_writer,
    remember_settings,
    stored_settings,
)
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.pipeline.stages import Launch, Stage
from fairseq_cmpt.saved.card import CARD_FILE, ModelCard
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT
from fairseq_cmpt.saved.origin import Origin, without_folders
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.format1 import release_1_json
from fairseq_cmpt.support.ownership import DATA, MODEL, is_complete
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json

logger = logging.getLogger(__name__)

_VALID_PAIRS = 1000  # in each validation during training
_BLOCK_PAIRS = 512
_MOST_UPDATES_BETWEEN_VALIDATIONS = 2000

Classify = Callable[[list[tuple[str, str]]], Sequence[Any]]  # as `Model.classify`


class Asked(NamedTuple):
    """For the model's README."""

    command: Sequence[str]
    license: str | None = None


def train_nli(
    files: Mapping[str, Path], encoder: str, run: Path, options: NLIOptions, device: str | None, asked: Asked
) -> dict[str, Any]:
    """`files` is by split. Leaves `run/model`, and returns its scores on every split but train."""
    # Reading first finds a mistake before anything is downloaded or written.
    per_update = options.examples_per_update()
    pairs = {split: read_labelled_pairs(path, options.data.format)[0] for split, path in files.items()}
    with only_writer(run):
        _remember(run, files, encoder, options, pairs)
        claim(run, "data", "model", *[ENCODER_FOLDER] * (not Path(encoder, CARD_FILE).exists()))
        start = encoder_folder(encoder, run / ENCODER_FOLDER)
        if not is_complete(run / "data", DATA):
            card = ModelCard.load(start)
            positions = card.config.encoder.max_positions
            prepare_nli(files, card.tokenizer, run / "data", options.data, overwrite=True, positions=positions)
        for stage, updates in (plan := plan_nli(run, start, _settled(run, start, options), per_update, device)):
            if stage.progress() is None:
                format1.upgrade_stage(stage.folder, updates)
            stage.run(Budget(updates))
        if not is_complete(run / "model", MODEL):
            from fairseq_cmpt.saved.stored_model import StoredModel

            StoredModel.load(run / "finetune" / BEST_CHECKPOINT).save(run / "model", overwrite=True)
        claim(run, SCORES_FILE, *(f"{split}.labels" for split in files if split != "train"))
        if not (run / SCORES_FILE).exists():
            held_out = {split: of_split for split, of_split in pairs.items() if split != "train"}
            write_json(run / SCORES_FILE, {split: _scored(held_out[split], run, split, device) for split in held_out})
        scores = read_json(run / SCORES_FILE)
        origin = Origin(
            without_folders(asked.command),
            plan[-1][0].settings.seed or 0,
            [("pairs", path.name, {split: len(pairs[split])}) for split, path in files.items()],
            [(stage.title, updates, without_folders(stage.settings.arguments())) for stage, updates in plan],
            {split: {"pairs": of_split} for split, of_split in scores.items()},
            started_from=without_folders([encoder]),
            license=asked.license,
        )
        describe_model(run / "model", origin)
        return scores


def _settled(run: Path, start: Path, options: NLIOptions) -> NLIOptions:
    """Makes the choices that were left open, and stores them."""
    stored, pairs = stored_settings(run), read_json(run / "data" / REPORT_FILE)["pairs"]["train"]["kept"]
    options = options.settled(pairs, ModelCard.load(start).config.width, stored if has_saved_work(run) else {})
    write_json(run / SETTINGS_FILE, stored | {name: getattr(options, name) for name in CHOSEN})
    return options


def _remember(
    run: Path, files: Mapping[str, Path], encoder: str, options: NLIOptions, pairs: Mapping[str, list[Pair]]
) -> None:
    """An encoder on disk is remembered by its content, and one on the hub by its name."""

    def content(name: str) -> str:
        return model_fingerprint(Path(name)) if Path(name).exists() else name

    if old := release_1_json(run / SETTINGS_FILE, "encoder"):
        format1.upgrade_settings(run, {"encoder": content(old["encoder"])})
    texts = [*files.items(), *(("annotation", path) for path in options.data.annotation)]
    settings = {"corpus": fingerprint((path, purpose) for purpose, path in texts), **asdict(options)}
    settings = {name: value for name, value in settings.items() if name != "flags" and value is not None}
    notes: dict[str, Any] = {"annotation": list(map(str, settings["data"].pop("annotation"))), "encoder_name": encoder}
    # By these, `cmpt compare` knows a test set under any encoder.
    sets = {split: json.dumps([pair[:2] for pair in pairs[split]]) for split in pairs.keys() - {"train"}}
    notes["sets"] = {split: sha256(sets[split].encode()).hexdigest()[:16] for split in sorted(sets)}
    remember_settings(run, settings | {"encoder": content(encoder)}, options.flags, notes)


def encoder_folder(encoder: str, place: Path) -> Path:
    """`encoder` if it is one of our model folders. A checkpoint or a Hugging Face model becomes one, at `place`."""
    if Path(encoder, CARD_FILE).exists():
        return Path(encoder)
    if Path(encoder, "model", CARD_FILE).exists():
        raise UserError(f"{encoder} is a run, and no model; did you mean {Path(encoder, 'model')}?")
    if not is_complete(place, MODEL):
        from fairseq_cmpt.interop.importing import import_model
        from fairseq_cmpt.saved.stored_model import StoredModel

        (StoredModel.load(Path(encoder)) if Path(encoder).is_file() else import_model(encoder)).save(
            place, overwrite=True
        )
    return place


def predict_labels(classify: Classify, pairs: Sequence[Pair]) -> list[str]:
    labels: list[str] = []
    with progress_bar("classifying", len(pairs), "pairs") as bar:
        for start in range(0, len(pairs), _BLOCK_PAIRS):
            block = [(pair.premise, pair.hypothesis) for pair in pairs[start : start + _BLOCK_PAIRS]]
            labels += [prediction.label for prediction in classify(block)]
            bar.update(len(block))
    return labels


def plan_nli(
    run: Path, start: Path, options: NLIOptions, per_update: int, device: str | None = None
) -> list[tuple[Stage, int]]:
    """Each stage, with its updates. `options` are settled."""
    assert options.epochs
    assert options.tagging_lr
    assert options.heads_lr
    report, plan = read_json(run / "data" / REPORT_FILE), []
    shared = Settings(
        arch="cmpt_encoder",
        label_loss=options.label_loss,
        batch_size=options.batch_size,
        optimizer=ADAMW,
        weight_decay=0.01,
        adam_betas=(0.9, 0.999),
        seed=options.seed,
    )

    def add(title: str, name: str, own: Settings, epochs: float, examples: int, validations: int) -> None:
        updates = ceil(epochs * ceil(examples / per_update))
        checks = Settings(check_interval=min(ceil(updates / validations), _MOST_UPDATES_BETWEEN_VALIDATIONS))
        settings = yielding_to(options.flags, shared | linear_decay(updates) | checks | own)
        # Only where weights differ in rate: release 1's checkpoints under --fp16 hold them flattened.
        if settings.rising_lr or settings.head_lr_factor not in (None, 1):
            settings |= Settings(fp16_no_flatten_grads=True)
        plan.append((Stage(title, run / name, settings, start, Launch(options.processes, device)), updates))

    if options.data.objectives:
        sentences = {name.split(".")[0]: counts["sentences"] for name, counts in report["annotation"].items()}
        own = Settings(task="cmpt_tagging", criterion="cmpt_tagging", objectives=tuple(options.data.objectives))
        factor = round(min(options.heads_lr / (options.flags.lr or options.tagging_lr), MOST_HEAD_LR_FACTOR), 3)
        own |= Settings(lr=options.tagging_lr, head_lr_factor=factor)
        if factor > 1 and not yielding_to(options.flags, own).head_lr_factor:
            logger.warning(
                "with --optimizer %s, the tagging heads learn at the encoder's rate", options.flags.optimizer
            )
        own |= Settings(disable_validation="valid" not in sentences)
        add("linguistic pre-training", "tagging", own, options.tagging_epochs, sentences["train"], validations=2)
        start = run / "tagging" / LAST_CHECKPOINT
    own = Settings(task="cmpt_nli", criterion="cmpt_classification", lr=options.lr, valid_lines=_VALID_PAIRS)
    own |= Settings(rising_lr=options.rising_lr)
    own |= Settings(best_checkpoint_metric="accuracy", maximize_best_checkpoint_metric=True)
    add("fine-tuning", "finetune", own, options.epochs, report["pairs"]["train"]["kept"], validations=4)
    return plan


def _scored(pairs: Sequence[Pair], run: Path, split: str, device: str | None) -> dict[str, Any]:
    from fairseq_cmpt.nli.classifier import classify
    from fairseq_cmpt.nn.hardware import chosen_device
    from fairseq_cmpt.saved.stored_model import StoredModel

    stored = StoredModel.load(run / "model")
    network = stored.network().to(chosen_device(device))
    predicted = predict_labels(lambda block: classify(network, stored.card, *zip(*block, strict=True)), pairs)
    (run / f"{split}.labels").write_text("".join(f"{label}\n" for label in predicted), encoding="utf-8")
    return score_labels(predicted, [pair.label or "" for pair in pairs], nli_labels(stored.card))
