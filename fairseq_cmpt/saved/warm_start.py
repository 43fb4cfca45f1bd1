"""Starts a network from another stage's weights."""

import logging
from pathlib import Path
from typing import NamedTuple

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.nn.config import VOCABULARY_TABLES
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.new_rows import NewRows
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


class WarmStart(NamedTuple):
    """The result of `warm_start`. `account` describes it for the log."""

    account: str
    new_rows: dict[str, list[int]]  # the untrained rows of each embedding, by its name
    has_new_layers: bool


def warm_start(
    network: Network, card: ModelCard, stored: StoredModel, path: Path, folder: DataFolder | None = None
) -> WarmStart:
    """Loads the weights of `stored` that fit `network`. New pieces are initialised from the text of `folder`."""
    _check_compatible(stored.card, card, path)
    theirs, state = dict(stored.weights), network.state_dict()
    notes = []
    for stack in sorted(card.config.stacks.keys() & stored.card.config.stacks.keys()):
        ours, other = card.config.stacks[stack].layers, stored.card.config.stacks[stack].layers
        # Trained layers work as before only under their old alpha, so it is kept unless the stack grows.
        if ours > other:
            logger.warning("%s has %d %s layers, so %d more start at random", path, other, stack, ours - other)
            theirs[f"{stack}.alpha"] = state[f"{stack}.alpha"]
            notes.append(f"the {stack} has {ours} layers, not {other}, so it keeps its own alpha")
    relabelled = tuple(f"heads.{head}." for head in card.labels if card.labels[head] != stored.card.labels.get(head))
    if card.config.points_at_parents != stored.card.config.points_at_parents:
        relabelled += ("heads.parent.",)

    loaded, new_rows = set(), {}
    for name in state.keys() & theirs.keys():
        if name.startswith(relabelled):
            continue
        # Tables gain or lose rows at their end, and no row moves.
        if name in VOCABULARY_TABLES or "embed_positions" in name:
            rows = min(len(state[name]), len(theirs[name]))
            state[name][:rows] = theirs[name][:rows]
            if rows < len(state[name]) and "embed_positions" in name:
                notes.append(f"{len(state[name]) - rows} new rows in {name}")
                new_rows[name.removesuffix(".weight")] = list(range(rows, len(state[name])))
            elif rows < len(theirs[name]) and "embed_positions" in name:
                logger.warning(
                    "the flags leave out %d of the positions in %s of %s", len(theirs[name]) - rows, name, path
                )
        else:
            state[name] = theirs[name]
        loaded.add(name)
    if not card.tokenizer.wordpiece:
        added = NewRows(stored.card.tokenizer, card.tokenizer, folder)
        new_rows |= added.start({name: state[name] for name in loaded})
        notes += added.notes()
    network.load_state_dict(state)

    notes += [f"{label}: {_parts(names - loaded)}" for label, names in (("new", set(state)), ("unused", set(theirs)))]
    account = f"loaded {len(loaded)} of {len(state)} tensors from {path}; " + "; ".join(notes)
    return WarmStart(account, new_rows, any(".layers." in name for name in state.keys() - loaded))


def _check_compatible(theirs: ModelCard, ours: ModelCard, path: Path) -> None:
    old, new = theirs.tokenizer, ours.tokenizer
    if not _extends(new, old):
        raise UserError(
            f"{path} has a foreign vocabulary, {old}, and the data has {new}; "
            "prepare the data with --vocab and that model's folder or data folder"
        )
    in_both = [name for name in ours.config.stacks if name in theirs.config.stacks]
    shapes = [
        (config.width, *((config.stacks[name].feed_forward, config.stacks[name].heads) for name in in_both))
        for config in (theirs.config, ours.config)
    ]
    if shapes[0] != shapes[1]:
        raise UserError(
            f"{path} has width, feed-forward widths and heads {shapes[0]}, not {shapes[1]}; repeat its size flags"
        )


def _extends(new: Tokenizer, old: Tokenizer) -> bool:
    """True if every id of `old` means the same in `new`."""
    if old.languages != new.languages[: len(old.languages)]:
        return False
    if new.listing and not new.wordpiece:
        steps = [(one.normalization, one.transforms, one.framing) for one in (old, new)]
        return steps[0] == steps[1] and new.symbols[: len(old)] == old.symbols
    return old.fingerprint == new.fingerprint


def _parts(names: set[str]) -> str:
    return ", ".join(sorted({".".join(name.split(".")[:3]) for name in names})) or "none"
