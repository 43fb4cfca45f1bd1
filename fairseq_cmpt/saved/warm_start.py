"""Starts a network from another stage's weights."""

import logging
from pathlib import Path

from fairseq_cmpt.nn.config import VOCABULARY_TABLES
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError

logger = logging.getLogger(__name__)


def warm_start(network: Network, card: ModelCard, stored: StoredModel, path: Path) -> str:
    """Loads whatever fits from `stored`, which came from `path`, and returns an account of the rest."""
    _check_compatible(stored.card, card, path)
    theirs, state = dict(stored.weights), network.state_dict()
    notes = []
    for stack in sorted(card.config.stacks.keys() & stored.card.config.stacks.keys()):
        ours, other = card.config.stacks[stack].layers, stored.card.config.stacks[stack].layers
        # A stack's first layers compute what they were trained to only under its alpha.
        if ours > other:
            logger.warning("%s has %d %s layers, so %d more start at random", path, other, stack, ours - other)
            theirs[f"{stack}.alpha"] = state[f"{stack}.alpha"]
            notes.append(f"the {stack} has {ours} layers, not {other}, so it keeps its own alpha")
    if added := card.tokenizer.languages[len(stored.card.tokenizer.languages) :]:
        notes.append(f"new language tags: {', '.join(added)}")
    relabelled = tuple(f"heads.{head}." for head in card.labels if card.labels[head] != stored.card.labels.get(head))

    loaded = set()
    for name in state.keys() & theirs.keys():
        if name.startswith(relabelled):
            continue
        # Tables gain or lose rows at their end, and no row moves.
        if name in VOCABULARY_TABLES or "embed_positions" in name:
            rows = min(len(state[name]), len(theirs[name]))
            state[name][:rows] = theirs[name][:rows]
            if rows < len(state[name]) and "embed_positions" in name:
                notes.append(f"{len(state[name]) - rows} new rows in {name}")
            elif rows < len(theirs[name]) and "embed_positions" in name:
                logger.warning(
                    "the flags leave out %d of the positions in %s of %s", len(theirs[name]) - rows, name, path
                )
        else:
            state[name] = theirs[name]
        loaded.add(name)
    network.load_state_dict(state)

    notes += [f"{label}: {_parts(names - loaded)}" for label, names in (("new", set(state)), ("unused", set(theirs)))]
    return f"loaded {len(loaded)} of {len(state)} tensors from {path}; " + "; ".join(notes)


def _check_compatible(theirs: ModelCard, ours: ModelCard, path: Path) -> None:
    old, new = theirs.tokenizer, ours.tokenizer
    if old.fingerprint != new.fingerprint or old.languages != new.languages[: len(old.languages)]:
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


def _parts(names: set[str]) -> str:
    return ", ".join(sorted({".".join(name.split(".")[:3]) for name in names})) or "none"
