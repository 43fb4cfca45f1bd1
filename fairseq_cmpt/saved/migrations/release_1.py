"""Rebuilds the recipe and progress of a format 1 run, which stored neither, from release 1's presets and rules."""

import json
from bisect import bisect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.report import lines_in
from fairseq_cmpt.saved.checkpoints import load_pickled_tensors
from fairseq_cmpt.saved.progress import Budget, Progress, Validation
from fairseq_cmpt.support.flags import Options, options_of
from fairseq_cmpt.support.storage import read_json
from fairseq_cmpt.text.tokenizer import Tokenizer

_TWO_LAYERS = "--arch cmpt_tiny --encoder-layers 2 --decoder-layers 2"
_MUON = "--optimizer cmpt_muon --weight-decay 0.1 --fp16-no-flatten-grads --quick-start --short-first 30"
_ADAMW = "--optimizer cmpt_adamw --weight-decay 0.01"
_PRESETS = {  # the flags, and each stage's rate
    "demo": (f"{_TWO_LAYERS} {_ADAMW} --dropout 0 --max-tokens 1024", (2e-3, 3e-3, 2e-3)),
    "quick": (f"{_TWO_LAYERS} {_MUON} --max-tokens 2048", (1e-2, 1e-2, 1e-2)),
    "tiny": (f"--arch cmpt_tiny {_MUON} --max-tokens 4096", (7e-3, 7e-3, 7e-3)),
    "small": (f"--arch cmpt_small {_ADAMW} --dropout 0.2 --max-tokens 4096", (1e-3, 1.5e-3, 7e-4)),
    "base": (f"--arch cmpt_base {_ADAMW} --dropout 0.1 --batch-size 256 --checkpoint-activations", (8e-5, 8e-5, 1e-5)),
}


def recipe_of_release_1(run: Path, old: dict[str, Any], plan: dict[str, int], user: Options) -> dict[str, Any]:
    """Returns release 1's recipe for a run. `old` is its settings, and `plan` each stage's updates."""
    report, framing = read_json(run / "data/report.json"), Tokenizer.load(run / "data").framing_size
    (flags, rates), languages, total = _PRESETS[old["preset"]], report["languages"], sum(plan.values())
    positions = max(max(text["longest"] for text in languages.values()) + framing, 32)
    shared: Options = options_of(flags.split())
    shared |= {"criterion": "cmpt_joint", "label_smoothing": 0.1, "seed": old["seed"]}
    shared |= {"max_source_positions": positions, "max_target_positions": positions, "clip_norm": 1}

    texts = {tuple(name.split("-")): text for name, text in report["texts"].items() if "-" in name}
    lines = {pair: lines_in(text, "train") for pair, text in texts.items() if lines_in(text, "train")}
    tokens = sum(
        n * (max(languages[code]["pieces_per_sentence"] for code in pair) + framing) for pair, n in lines.items()
    )
    per_pass = tokens / shared["max_tokens"] if "max_tokens" in shared else sum(lines.values()) / shared["batch_size"]
    per_pass, highest_rate = per_pass / old["processes"], 1.0
    shared.setdefault("dropout", (0, 0.1, 0.2, 0.3)[bisect((8, 30, 100), total / per_pass)])
    if start := old.get("init_from_path") and _network(run, run / old["init_from_path"]):
        width = shared["encoder_embed_dim"] = start["width"]
        for name in (name for name in ("encoder", "decoder") if start[name]["layers"]):
            shared |= {f"{name}_layers": start[name]["layers"], f"{name}_attention_heads": start[name]["heads"]}
            shared[f"{name}_ffn_embed_dim"] = start[name]["feed_forward"]
        highest_rate = 1e-4 if width >= 512 else 1e-3 if width > 128 or start["encoder"]["layers"] > 12 else 3e-3
        if highest_rate < 3e-3:
            shared |= options_of(_ADAMW.split()) | {"fp16_no_flatten_grads": False}

    directions = old["directions"] or [direction for pair in lines for direction in (pair, pair[::-1])]
    translation: Options = {"task": "cmpt_translation", "lang_pairs": ",".join(map("-".join, directions))}
    if any(lines_in(text, "valid") for text in texts.values()):
        shared["valid_lines"] = max(400 // len(directions), 50)
        translation |= {"score_valid": True, "best_checkpoint_metric": "chrf", "maximize_best_checkpoint_metric": True}
    else:
        shared["disable_validation"] = True
    tagging = {"objectives": ",".join(old["objectives"])} if old["objectives"] else {}
    contrastive = {"both_directions": True, "contrastive_weight": 1 if old["preset"] == "base" else 0.1}
    own: dict[str, Options] = {
        "stage1": tagging | {"task": "cmpt_denoising"},
        "stage2": tagging | translation | contrastive,
        "finetune": translation | {"mlm_weight": 0, "contrastive_weight": 0, "earlier_passes": 0},
    }
    stages = []
    for name, rate in ((name, rate) for name, rate in zip(own, rates, strict=True) if name in plan):
        options, warm_up = shared | own[name] | {"lr": min(rate, highest_rate)}, min(plan[name] // 8, 4000)
        if "lr_scheduler" not in user:
            options |= {"lr_scheduler": "cmpt_hold", "warmup_updates": warm_up, "decay_share": 1 - warm_up / plan[name]}
        stages.append({"name": name, "share": plan[name] / total, "options": options | user})
    interval = min(max(round(3 * per_pass), 100), 2000)
    return {"directions": directions, "stages": stages, "usual_updates": total, "flat_interval": interval}


def logged_progress(stage: Path, updates: int = 0, seconds: float = 0) -> Progress:
    """Rebuilds a finished stage's progress, with its curves and validations, from its log."""
    log, progress = stage / "train.log", Progress(updates=updates, seconds=seconds, ended_by="updates")
    for record in read_records(log.read_bytes().splitlines() if log.exists() else ()):
        progress.epoch = record["epoch"]
        if "loss" in record:
            names = [name for name in record if name.endswith("_loss") and name != "nll_loss"]
            losses = {name.removesuffix("_loss"): float(record[name]) for name in names}
            progress.losses.append({"updates": int(record["num_updates"]), **losses})
        elif "valid_loss" in record:
            figures = {name.removeprefix("valid_"): float(value) for name, value in record.items()}
            loss = figures.get("nll_loss", figures["loss"])
            progress.validations.append(Validation(int(figures["num_updates"]), loss, figures.get("chrf"), figures))
        elif "train_num_updates" in record:
            progress.updates = updates or int(record["train_num_updates"])
    progress.budget = Budget(progress.updates)
    return progress


def read_records(log_lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Yields the records that `fairseq-train --log-format json` printed."""
    for line in log_lines:
        _, found, record = line.partition(b' | {"epoch"')
        if found and record.rstrip().endswith(b"}"):
            yield json.loads(b'{"epoch"' + record)


def _network(run: Path, start: Path) -> dict[str, Any] | None:
    """Returns the starting model's network config, or that of the run's own weights if the model has moved."""
    if folder := next(filter(Path.is_dir, (start, run / "model")), None):
        return read_json(folder / "cmpt.json")["network"]
    return next(
        (load_pickled_tensors(path)["task_state"]["network"] for path in run.glob("*/checkpoint_last.pt")), None
    )
