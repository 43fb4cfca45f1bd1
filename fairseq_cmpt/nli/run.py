"""`cmpt nli train`: import, annotate, pre-train, fine-tune, score. Run again, it resumes."""

from argparse import ArgumentError, ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from fairseq_cmpt import load
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.model import Model
from fairseq_cmpt.nli.metrics import score_labels
from fairseq_cmpt.nli.pairs import Pair, read_labelled_pairs
from fairseq_cmpt.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.pipeline.presets import ADAMW
from fairseq_cmpt.pipeline.run_folder import (
    ENCODER_FOLDER,
    SCORES_FILE,
    claim,
    fingerprint,
    only_writer,
    remember_settings,
)
from fairseq_cmpt.pipeline.stages import SHARED_FLAGS, Stage
from fairseq_cmpt.saved.card import CARD_FILE, ModelCard
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, MODEL, is_complete
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.support.storage import read_json, write_json

_VALID_PAIRS = 1000  # in each validation during training
_BLOCK_PAIRS = 512


@dataclass(frozen=True)
class NLIOptions:
    data: NLIDataOptions = field(default_factory=NLIDataOptions)
    epochs: float = 3
    lr: float = 3e-5
    tagging_epochs: float = 1
    tagging_lr: float = 6e-5
    batch_size: int = 32
    label_loss: str = "binary"
    seed: int = 1
    processes: int = 1
    fairseq_flags: Sequence[str] = ()

    def examples_per_update(self) -> int:
        """Epochs are planned as updates, so the flags for fairseq count too."""
        parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("--batch-size", "--max-sentences", type=int, default=self.batch_size)
        parser.add_argument("--update-freq", type=int, default=1)
        parser.add_argument("--max-tokens")
        try:
            flags = parser.parse_known_args(self.fairseq_flags)[0]
        except ArgumentError as error:
            raise UserError(str(error)) from None
        if flags.max_tokens or min(flags.batch_size, flags.update_freq) < 1:
            raise UserError("size the batches with a --batch-size and an --update-freq above 0, and no --max-tokens")
        return flags.batch_size * flags.update_freq * self.processes


def train_nli(files: Mapping[str, Path], encoder: str, run: Path, options: NLIOptions) -> dict[str, Any]:
    """`files` is by split. Leaves `run/model`, and returns its scores on every split but train."""
    # Reading first finds a mistake before anything is downloaded or written.
    per_update = options.examples_per_update()
    pairs = {split: read_labelled_pairs(path, options.data.format)[0] for split, path in files.items()}
    with only_writer(run):
        texts = [*files.items(), *(("annotation", path) for path in options.data.annotation)]
        corpus = fingerprint((path, purpose) for purpose, path in texts)
        settings = {"corpus": corpus, "encoder": encoder, **asdict(options)}
        remember_settings(run, settings, {"annotation": list(map(str, settings["data"].pop("annotation")))})
        claim(run, "data", "model", *[ENCODER_FOLDER] * (not Path(encoder, CARD_FILE).exists()))
        start = encoder_folder(encoder, run / ENCODER_FOLDER)
        if not is_complete(run / "data", DATA):
            prepare_nli(files, ModelCard.load(start).tokenizer, run / "data", options.data, overwrite=True)
        for stage, updates in plan_nli(run, start, options, per_update):
            stage.run(updates)
        if not is_complete(run / "model", MODEL):
            from fairseq_cmpt.saved.stored_model import StoredModel

            StoredModel.load(run / "finetune" / BEST_CHECKPOINT).save(run / "model", overwrite=True)
        claim(run, SCORES_FILE, *(f"{split}.labels" for split in files if split != "train"))
        if not (run / SCORES_FILE).exists():
            model = load(run / "model")
            held_out = {split: of_split for split, of_split in pairs.items() if split != "train"}
            write_json(run / SCORES_FILE, {split: _scored(model, held_out[split], run, split) for split in held_out})
        return read_json(run / SCORES_FILE)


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


def predict_labels(model: Model, pairs: Sequence[Pair]) -> list[str]:
    labels: list[str] = []
    with progress_bar("classifying", len(pairs), "pairs") as bar:
        for start in range(0, len(pairs), _BLOCK_PAIRS):
            block = [(pair.premise, pair.hypothesis) for pair in pairs[start : start + _BLOCK_PAIRS]]
            labels += [prediction.label for prediction in model.classify(block)]
            bar.update(len(block))
    return labels


def plan_nli(run: Path, start: Path, options: NLIOptions, per_update: int) -> list[tuple[Stage, int]]:
    """Each stage, with its updates."""
    report, plan = read_json(run / "data" / REPORT_FILE), []
    shared = (
        f"--arch cmpt_encoder --label-loss {options.label_loss} --batch-size {options.batch_size} "
        f"{ADAMW} --adam-betas (0.9,0.999) {SHARED_FLAGS} --seed {options.seed}"
    )

    def add(title: str, name: str, own: str, epochs: float, examples: int, checkpoints: int) -> None:
        flags = [str(run / "data"), *f"{own} {shared}".split()]
        stage = Stage(title, run / name, flags, options.fairseq_flags, start, checkpoints, options.processes)
        plan.append((stage, ceil(epochs * ceil(examples / per_update))))

    if options.data.objectives:
        sentences = {name.split(".")[0]: counts["sentences"] for name, counts in report["annotation"].items()}
        own = f"--task cmpt_tagging --criterion cmpt_tagging --objectives {','.join(options.data.objectives)}"
        own += f" --lr {options.tagging_lr}" + " --disable-validation" * ("valid" not in sentences)
        add("linguistic pre-training", "tagging", own, options.tagging_epochs, sentences["train"], checkpoints=2)
        start = run / "tagging" / LAST_CHECKPOINT
    own = (
        f"--task cmpt_nli --criterion cmpt_classification --lr {options.lr} --valid-lines {_VALID_PAIRS} "
        "--best-checkpoint-metric accuracy --maximize-best-checkpoint-metric"
    )
    add("fine-tuning", "finetune", own, options.epochs, report["pairs"]["train"]["kept"], checkpoints=4)
    return plan


def _scored(model: Model, pairs: Sequence[Pair], run: Path, split: str) -> dict[str, Any]:
    predicted = predict_labels(model, pairs)
    (run / f"{split}.labels").write_text("".join(f"{label}\n" for label in predicted), encoding="utf-8")
    return score_labels(predicted, [pair.label or "" for pair in pairs], model.card.nli_labels())
