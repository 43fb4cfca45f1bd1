"""Migrates run folders of formats 1 and 2, which had flat settings and several files in place of `state.json`."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

from fairseq_cmpt.corpus.history import HISTORY_FILE
from fairseq_cmpt.saved.migrations.folders import Stored, own_json
from fairseq_cmpt.saved.migrations.release_1 import logged_progress, recipe_of_release_1
from fairseq_cmpt.saved.progress import Budget, Progress, Status
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.fingerprints import model_fingerprint
from fairseq_cmpt.support.flags import Options, options_of
from fairseq_cmpt.support.ownership import record_of
from fairseq_cmpt.support.storage import read_json, write_json, write_record

_SUPERSEDED = {"plan.json", "recipe.json", "course.json", "choice.json", "followed.json"}
_OF_RELEASE_1 = "was started by release 1"


def upgraded_run(run: Path) -> Stored | None:
    """Returns an old run's settings and state in today's format, or None for a current run. Writes nothing."""
    old = read_json(run / "settings.json")
    if "config" in old:
        return None
    if not {"preset", "encoder"} & old.keys():
        raise UserError(f"{run} has a settings.json of no run of cmpt; name the folder that was a run's --out")
    if "fairseq_flags" in old:
        old = _format_2_settings(run, old)
    stored = (_nli_run if "encoder" in old else _translation_run)(run, old)
    state = stored["state"]
    state["irregularities"] = [f"changed {name} midway" for name in old.get("changed_midway", ())]
    if "release_1_budget" in old:
        state["irregularities"].append(_OF_RELEASE_1)
    return stored


def upgrade_run(run: Path) -> None:
    """Migrates a run's folder on disk before resuming. `settings.json` is written last, so a kill loses nothing."""
    if not (run / "settings.json").exists() or not (stored := upgraded_run(run)):
        return
    for name, progress in stored["state"]["progress"].items():
        if (run / name / "finished").exists() and not Status.read(run / name):
            Status(Progress.of(progress)).write(run / name)
    _take_history_from_model(run)
    write_json(run / "state.json", stored.pop("state"))
    write_json(run / "settings.json", stored)
    record = record_of(run)
    for name in _SUPERSEDED & record.files if record else ():
        (run / name).unlink(missing_ok=True)


def _take_history_from_model(run: Path) -> None:
    """Moves history.npz from the model folder to the data folder, unless the user has deleted it."""
    record, path = record_of(run / "model"), run / "model" / HISTORY_FILE
    if not record or HISTORY_FILE not in record.files:
        return
    if path.exists() and (run / "data").is_dir() and not (run / "data" / HISTORY_FILE).exists():
        shutil.move(path, run / "data")
    path.unlink(missing_ok=True)
    write_record(run / "model", record.kind, record.files - {HISTORY_FILE})


def _format_2_settings(run: Path, old: Stored) -> Stored:
    """Converts format 1's settings to format 2's. A starting model that is gone gets no fingerprint."""
    new = old | {"flags": {"others": old["fairseq_flags"]}}
    if "encoder" in old:
        encoder = Path(old["encoder"])
        content = model_fingerprint(encoder) if encoder.exists() else old["encoder"]
        # Format 1 had one rate for the tagging heads and for all layers.
        return new | {"encoder": content, "encoder_name": old["encoder"], "rising_lr": False}
    budget = asdict(Budget(old["updates"], old["minutes"] and 60 * old["minutes"]))
    new |= {"budget": budget, "release_1_budget": budget, "text": old["corpus"], "split_seed": old["seed"]}
    new["corpus_paths"] = [os.path.relpath(Path(path).resolve(), run.resolve()) for path in old["corpus_paths"]]
    for name, patterns in (("init_from", ()), ("vocab", (["vocabulary.json"],))):
        if old[name] and (path := Path(old[name])):
            new[f"{name}_path"] = os.path.relpath(path.resolve(), run.resolve())
            del new[name]
            new |= {name: model_fingerprint(path, *patterns)} if path.exists() else {}
    return new


def _translation_run(run: Path, old: Stored) -> Stored:
    preparing = _picked(old, "directions", "vocab_sample", "normalize") | {
        "reading": _picked(old, "encoding", "pair", "quotes", "columns"),
        "limits": _picked(old, "max_length", "over_long", "max_ratio", "keep", "max_dropped"),
        "vocab": old.get("vocab_path"),
    }
    config = _picked(old, "seed", "processes", "license", "preset", "vocab_size", "split_seed", "shares", "objectives")
    config |= _picked(old, "back_translate") | {
        "corpus": old["corpus_paths"],
        "preparing": preparing,
        "init_from": old.get("init_from_path"),
        "teacher": old.get("teacher_path"),
        "score_on": old["scored_split"],
        "flags": _options(old["flags"]),
    }
    inputs = _picked(old, "vocab", "init_from", "teacher") | {"corpus": old["text"]}
    inputs |= {} if old.get("repeats") else {"repeats": None}  # another run's fingerprint has changed with its format

    state, planned = _picked(old, "data", "threads") | {"inputs": inputs}, own_json(run / "plan.json")
    if recipe := own_json(run / "recipe.json"):
        for stage in recipe["stages"]:
            stage["options"] = _options(stage.pop("settings"))
            if stage["name"] == "finetune" and not recipe.get("counts_on"):
                stage["options"].setdefault("earlier_passes", 0)
        state["recipe"] = recipe
    elif planned:
        state["recipe"] = recipe_of_release_1(run, old, planned, config["flags"])
    if planned and "release_1_budget" in old:
        state["plan"] = {"budget": old["release_1_budget"], "traces": _lengths(planned)}
    elif followed := own_json(run / "followed.json"):
        state["plan"] = {"budget": old["followed_budget"], "traces": followed["stages"]}

    names = [stage["name"] for stage in state.get("recipe", {}).get("stages", ())]
    seconds = (old.get("release_1_budget") or {}).get("seconds") or 0
    lengths = {name: (updates, seconds * updates / sum(planned.values())) for name, updates in planned.items()}
    state["progress"] = _progress(run, names, lengths)
    choice, traces = own_json(run / "choice.json"), own_json(run / "course.json").get("stages")
    if choice:
        traces = traces or _lengths({name: one["updates"] for name, one in state["progress"].items()})
        state["choice"] = choice | {"plan": {"budget": choice.get("budget", old["budget"]), "traces": traces}}
    elif planned and (run / "model").is_dir():
        end = lengths[names[-1]]
        state["choice"] = {"end": end, "plan": {"budget": old["budget"], "traces": _lengths(planned)}}
    return {"command": "cmpt train", "config": config, "budget": old["budget"], "state": state}


def _nli_run(run: Path, old: Stored) -> Stored:
    data = _picked(old, "objectives", "pipeline", "keep", "over_long", "annotation")
    data["format"] = _picked(old, "columns", "labels", "encoding", "quotes", "label_spellings")
    config = _picked(old, "seed", "processes", "epochs", "lr", "tagging_epochs", "tagging_lr", "heads_lr", "rising_lr")
    config |= _picked(old, "batch_size", "label_loss")
    config |= {"data": data, "encoder": old.get("encoder_name", old["encoder"]), "flags": _options(old["flags"])}
    if old.get("tagging_lr") and "heads_lr" not in old:  # as in format 1
        config |= {"heads_lr": old["tagging_lr"], "rising_lr": False}
    progress = _progress(run, ["tagging", "finetune"], {})
    state = {"inputs": _picked(old, "corpus", "encoder"), "progress": progress} | _picked(old, "sets")
    if (run / "model").is_dir():
        last = progress.get("finetune", {"updates": 0, "seconds": 0})
        traces = _lengths({"tagging": 0, "finetune": 0} | {name: one["updates"] for name, one in progress.items()})
        state["choice"] = {"end": (last["updates"], last["seconds"]), "plan": {"budget": {}, "traces": traces}}
    return {"command": "cmpt nli train", "config": config, "budget": {}, "state": state}


def _progress(run: Path, stages: list[str], lengths: dict[str, tuple[int, float]]) -> dict[str, Stored]:
    """Returns the progress of each finished stage. `lengths` has the updates and seconds that format 1 planned."""
    found = {}
    for name in stages:
        if (status := Status.read(run / name)) and status.progress.ended_by:
            found[name] = asdict(status.progress)
        elif (run / name / "finished").exists():
            found[name] = asdict(logged_progress(run / name, *lengths.get(name, ())))
    return found


def _options(old: Stored) -> Options:
    """Converts format 2's flags to options. It stored some as lists, and the unparsed ones under "others"."""
    own = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in old.items()}
    options = own | options_of(old.get("others", ()))
    return {name: value for name, value in options.items() if name not in ("others", "cpu")}


def _lengths(updates: dict[str, int]) -> dict[str, Stored]:
    return {name: {"updates": count} for name, count in updates.items()}


def _picked(old: Stored, *names: str) -> Stored:
    return {name: old[name] for name in names if name in old}
