"""Starts a network from another stage's weights."""

from pathlib import Path

from fairseq_cmpt.interop.stored_model import StoredModel
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.vocabulary import Vocabulary


def warm_start(network: Network, vocabulary: Vocabulary, path: Path) -> str:
    """Loads whatever fits, and returns an account of the rest."""
    stored = StoredModel.load(path)
    _check_compatible(stored, network, vocabulary, path)
    theirs, state = dict(stored.weights), network.state_dict()
    notes = []
    for stack in ("encoder", "decoder"):
        ours, other = getattr(network.config, stack).layers, getattr(stored.card.config, stack).layers
        if ours != other:
            theirs[f"{stack}.alpha"] = state[f"{stack}.alpha"]
            notes.append(f"the {stack} has {ours} layers, not {other}, so it keeps its own alpha")
    if added := vocabulary.languages[len(stored.card.vocabulary.languages) :]:
        notes.append(f"new language tags: {', '.join(added)}")

    loaded = set()
    for name in state.keys() & theirs.keys():
        # Tables gain or lose rows at their end, and no row moves.
        if name in ("shared.weight", "mask_decoder.bias") or "embed_positions" in name:
            rows = min(len(state[name]), len(theirs[name]))
            state[name][:rows] = theirs[name][:rows]
            if rows < len(state[name]) and "embed_positions" in name:
                notes.append(f"{len(state[name]) - rows} new rows in {name}")
        else:
            state[name] = theirs[name]
        loaded.add(name)
    network.load_state_dict(state)

    notes += [f"{label}: {_parts(names - loaded)}" for label, names in (("new", set(state)), ("unused", set(theirs)))]
    return f"loaded {len(loaded)} of {len(state)} tensors from {path}; " + "; ".join(notes)


def _check_compatible(stored: StoredModel, network: Network, vocabulary: Vocabulary, path: Path) -> None:
    theirs = stored.card.vocabulary
    if theirs != Vocabulary(vocabulary.model, vocabulary.languages[: len(theirs.languages)], vocabulary.normalization):
        raise UserError(
            f"{path} has a foreign vocabulary, {theirs}, and the data has {vocabulary}; "
            "prepare the data with --vocab and that model's folder or data folder"
        )
    shapes = [
        (config.width, *((stack.feed_forward, stack.heads) for stack in (config.encoder, config.decoder)))
        for config in (stored.card.config, network.config)
    ]
    if shapes[0] != shapes[1]:
        raise UserError(
            f"{path} has width, feed-forward widths and heads {shapes[0]}, not {shapes[1]}; repeat its size flags"
        )


def _parts(names: set[str]) -> str:
    return ", ".join(sorted({".".join(name.split(".")[:3]) for name in names})) or "none"
