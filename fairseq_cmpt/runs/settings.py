"""A run on disk: `settings.json` has its config and its budget, and `state.json` its state."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_cmpt.runs.config import RunConfig
from fairseq_cmpt.runs.state import State
from fairseq_cmpt.saved.migrations.runs import upgraded_run
from fairseq_cmpt.saved.progress import Budget
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json, write_json

logger = logging.getLogger(__name__)

SETTINGS_FILE, STATE_FILE = "settings.json", "state.json"
CHANGEABLE_ON_RESUME = (
    *("lr", "tagging_lr", "heads_lr", "warmup_updates", "clip_norm", "precision"),  # after divergence
    *("max_tokens", "batch_size", "update_freq", "checkpoint_activations"),  # after running out of memory
)
# Inputs are compared by content, so they may move but not change. The values are the error messages.
_INPUTS = {
    "corpus": "the files or their text changed",
    "vocab": "the vocabulary is another",
    "init_from": "the model of --init-from is another",
    "old_run": "the run to update is another, or its model has changed",
    "teacher": "the model of --teacher is another",
    "repeats": "--recipe names another run, or none",
    "encoder": "the encoder is another",
}
_UNCOMPARED = {*_INPUTS, "annotation", "dictionary", "flags", "license", "score_on"}

Changes = dict[str, tuple[Any, Any]]  # the old value and the new


def write(run: Path, command: str, config: RunConfig, budget: Budget, state: State) -> None:
    """Saves a run. Paths are stored relative to its folder, so they work from any directory and if both move."""
    config = _with_paths(config, lambda path: os.path.relpath(path.resolve(), run.resolve()))
    write_json(run / STATE_FILE, asdict(state))
    write_json(run / SETTINGS_FILE, {"command": command, "config": asdict(config), "budget": asdict(budget)})


def read(run: Path, command: str | None = None) -> dict[str, Any]:
    """Returns the stored settings and state, or {} if there is no run. Refuses a run of another `command`."""
    if not (run / SETTINGS_FILE).is_file():
        return {}
    stored = upgraded_run(run) or read_json(run / SETTINGS_FILE) | {"state": read_json(run / STATE_FILE)}
    if command and stored["command"] != command:
        raise UserError(f"{run} is a run of {stored['command']}; its own command repeats or resumes it")
    return stored


def parsed(stored: Mapping[str, Any], config_type: type, run: Path) -> tuple[Any, Budget, State]:
    from pydantic import TypeAdapter, ValidationError

    try:
        config: RunConfig = TypeAdapter(config_type).validate_python(stored["config"])
        budget, state = TypeAdapter(tuple[Budget, State]).validate_python((stored["budget"], stored["state"]))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{run} has a damaged {SETTINGS_FILE} or {STATE_FILE}, at {place}; restore it") from None
    return _with_paths(config, lambda path: (run.resolve() / path).resolve()), budget, state


def runs_inside(folder: Path) -> list[Path]:
    """Returns the runs directly inside `folder`, such as those of `--seeds`, in numerical order."""
    runs = (path.parent for path in folder.glob(f"*/{SETTINGS_FILE}"))
    return sorted(runs, key=lambda run: (run.name.rstrip("0123456789"), len(run.name), run.name))


def flattened(config: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the nested settings as one flat dict of JSON values, without inputs and uncompared fields."""
    inner, own = dict[str, Any](), {}
    for name in (name for name in config if name not in _UNCOMPARED):
        if isinstance(config[name], dict):
            inner |= flattened(config[name])
        else:
            own[name] = json.loads(json.dumps(config[name], default=str))
    return inner | own


def changes(stored: Mapping[str, Any], config: RunConfig, inputs: Mapping[str, Any]) -> tuple[Changes, Changes]:
    """Returns what differs from the stored run: first in its settings and inputs, then in its fairseq flags."""
    old, new = stored["state"]["inputs"] | flattened(stored["config"]), {**inputs} | flattened(asdict(config))
    known = (name for name in new if name in old and not (name in config.OPEN and None in (old[name], new[name])))
    of_run = {name: (old[name], new[name]) for name in known if old[name] != new[name]}
    old, new = stored["config"]["flags"], config.flags
    return of_run, {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}


def check_changes(run: Path, changed: Changes, is_finished: bool) -> list[str]:
    """Returns the names of the changed settings. Refuses any change that resuming does not allow."""
    if refused := [name for name in changed if is_finished or name not in CHANGEABLE_ON_RESUME]:
        differences = "; ".join(_difference(name, *changed[name], "not") for name in refused)
        raise UserError(f"{run} was started with other settings ({differences}); repeat them, or use a new --out")
    for name in changed:
        logger.warning("%s, from here on", _difference(name, *changed[name], "and is"))
    return list(changed)


def _difference(name: str, old: object, new: object, word: str) -> str:
    label = "--lang-pairs" if name == "directions" else name
    return _INPUTS.get(name) or f"{label} was {_as_typed(old)}, {word} {_as_typed(new)}"


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return " ".join("-".join(part) if isinstance(part, list) else str(part) for part in value) or "unset"
    return "unset" if value is None else str(value)


def _with_paths(value: Any, change: Callable[[Path], object]) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{one.name: _with_paths(getattr(value, one.name), change) for one in fields(value)})
    if isinstance(value, dict):
        return {name: _with_paths(one, change) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return tuple(_with_paths(one, change) for one in value)
    return change(value) if isinstance(value, Path) else value
