"""The `fairseq-train` command of each stage, and running it behind a progress bar."""

import json
import logging
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_cmpt.pipeline.presets import STAGES, Preset
from fairseq_cmpt.support.programs import is_running, running
from fairseq_cmpt.support.progress import progress_bar
from fairseq_cmpt.text.languages import Direction

logger = logging.getLogger(__name__)

LOG_FILE, LAST_CHECKPOINT, BEST_CHECKPOINT = "train.log", "checkpoint_last.pt", "checkpoint_best.pt"
_FINISHED_FILE = "finished"
_TITLES = {"stage1": "stage 1, denoising", "stage2": "stage 2, translation", "finetune": "fine-tuning"}
_CHECKPOINTS = {"stage1": 1, "stage2": 2, "finetune": 4}
_MAX_UPDATES_BETWEEN_CHECKPOINTS = 2000
_VALID_LINES, _MIN_VALID_LINES = 400, 50  # of all directions together, and of each
_NEVER = 1_000_000
_SHARED_FLAGS = (
    "--user-dir fairseq_cmpt --criterion cmpt_joint --label-smoothing 0.1 --optimizer cmpt_adamw "
    "--weight-decay 0.01 --clip-norm 1 --lr-scheduler polynomial_decay --required-batch-size-multiple 1 "
    # Epochs of a small corpus end every few seconds, so saving and validating go by updates alone.
    f"--save-interval {_NEVER} --validate-interval {_NEVER} --keep-interval-updates 2 --no-epoch-checkpoints "
    "--num-workers 0 --log-format json --log-interval 10"
)


@dataclass(frozen=True)
class Stage:
    name: str
    folder: Path
    flags: list[str]
    user_flags: Sequence[str]
    start: Path | None

    @property
    def title(self) -> str:
        return _TITLES[self.name]

    @property
    def is_finished(self) -> bool:
        return (self.folder / _FINISHED_FILE).exists()

    def arguments(self, updates: int, warm: bool = True) -> list[str]:
        interval = min(-(-updates // _CHECKPOINTS[self.name]), _MAX_UPDATES_BETWEEN_CHECKPOINTS)
        schedule = (
            f"--max-update {updates} --total-num-update {updates} --warmup-updates {min(updates // 8, 4000)} "
            f"--save-interval-updates {interval}"
        )
        start = ["--init-from", str(self.start)] if self.start and warm else []
        return [*self.flags, *schedule.split(), *start, "--save-dir", str(self.folder), *self.user_flags]

    def run(self, updates: int) -> None:
        command, log = ["fairseq-train", *self.arguments(updates)], self.folder / LOG_FILE
        logger.info("\n%s: %s updates\n$ %s", self.title, f"{updates:,}", shlex.join(command))
        self.folder.mkdir(exist_ok=True)
        log.touch()
        with (
            log.open("rb") as output,
            progress_bar(self.title, updates, "updates") as bar,
            running(command, log) as process,
        ):
            output.seek(0, 2)
            while is_running(process):
                for record in read_records(output):
                    if "loss" in record:
                        bar.set_postfix({"loss": record["loss"]}, refresh=False)
                        bar.update(int(record["num_updates"]) - bar.n)
            bar.update(updates - bar.n if process.returncode == 0 else 0)
        (self.folder / _FINISHED_FILE).touch()
        logger.info("%s", self._outcome())

    def _outcome(self) -> str:
        with (self.folder / LOG_FILE).open("rb") as output:
            last = {name: value for record in read_records(output) for name, value in record.items()}
        losses = [f"train_{name}_loss" for name in ("denoising", "translation", "mlm", "contrastive")]
        names = [name for name in (*losses, "valid_nll_loss", "valid_chrf", "valid_retrieval") if name in last]
        return f"{self.title}: " + ", ".join(f"{name.replace('_', ' ')} {last[name]}" for name in names)


def plan_stages(
    run: Path,
    preset: Preset,
    directions: Sequence[Direction],
    max_positions: int,
    has_valid: bool,
    user_flags: Sequence[str],
    seed: int,
) -> list[Stage]:
    translation = f"--task cmpt_translation --lang-pairs {','.join(map('-'.join, directions))}"
    if has_valid:
        translation += " --score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric"
    own_flags = (
        "--task cmpt_denoising",
        f"{translation} --both-directions --contrastive-weight {preset.contrastive_weight}",
        f"{translation} --mlm-weight 0 --contrastive-weight 0",
    )
    valid_lines = max(_VALID_LINES // len(directions), _MIN_VALID_LINES)
    validation = f"--valid-lines {valid_lines}" if has_valid else "--disable-validation"
    shared = (
        f"{preset.flags} --max-source-positions {max_positions} --max-target-positions {max_positions} "
        f"{_SHARED_FLAGS} --seed {seed} {validation}"
    )
    stages: list[Stage] = []
    for name, own, rate in zip(STAGES, own_flags, preset.rates, strict=True):
        flags = [str(run / "data"), *f"{own} {shared} --lr {rate}".split()]
        start = stages[-1].folder / LAST_CHECKPOINT if stages else None
        stages.append(Stage(name, run / name, flags, user_flags, start))
    return stages


def read_records(log_lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The statistics in a log of `--log-format json`."""
    for line in log_lines:
        _, found, record = line.partition(b' | {"epoch"')
        if found and record.rstrip().endswith(b"}"):
            yield json.loads(b'{"epoch"' + record)
