"""Starts a network from another's weights, and initialises the embeddings of added pieces and language tags."""

import logging
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.nn.config import VOCABULARY_TABLES
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lexicon import Lexicon, mean_lexicon
from fairseq_cmpt.text.relatives import related_language
from fairseq_cmpt.text.segmenters import SPACE_MARK
from fairseq_cmpt.text.tokenizer import Tokenizer, symbol_of

logger = logging.getLogger(__name__)

_TRANSLATIONS, _PARTS = 2.0, 1.0  # weights in a new embedding, beside 1 for its random part
_LIKENESS = 0.9  # below 1, so that a new piece starts less likely than the one that it replaces
_NOISE = 0.05  # makes a new embedding differ from the one that it copies
_LEAST_TYPICAL_ROWS = 32
_COMPARED_COLUMNS = 16  # rows that agree in these are copies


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


class NewRows:
    """Initialises the ids that `new` adds to `old`, and those that an import filled with `<unk>`'s or `<pad>`'s row.

    A tag starts from that of a related language. A piece that the old normaliser folded starts from its folded form, as
    the full-width comma does from the ASCII one. Other pieces start near their translations in `folder`.
    """

    def __init__(self, old: Tokenizer, new: Tokenizer, folder: DataFolder | None) -> None:
        self._old, self._new, self._folder = old, new, folder
        self._generator = torch.Generator().manual_seed(0)  # the same on every rank
        used = set[int]().union(*folder.pieces_by_language("train").values()) if folder else set()
        self._used = torch.tensor(sorted(used - {*new.control_ids}), dtype=torch.long)

    def start(self, weights: dict[str, Tensor]) -> dict[str, list[int]]:
        """Initialises the new rows of a state dict in place. Returns their ids, by the name of each embedding."""
        started = {}
        for name in (name for name in VOCABULARY_TABLES if name in weights):
            table, size = weights[name], len(self._old)
            if table.dim() == 2:
                started[name.removesuffix(".weight")] = self._start_embeddings(table)
            else:
                table[size:] = table[:size].median()
                table[list(self._replaced_ids)] = table[list(self._replaced_ids.values())]
        return started

    def notes(self) -> list[str]:
        """Returns phrases for the log, on what was added."""
        pieces = set(range(len(self._old), len(self._new))) - {*self._new.control_ids}
        tags = ", ".join(self._new.languages[len(self._old.languages) :])
        starts = [f"the tag of {new} starts from that of {old}" for new, old in self._relatives.items()]
        notes = [f"{len(pieces):,} new pieces"] if pieces else []
        return notes + ([f"new language tags: {tags}"] if tags else []) + starts

    @cached_property
    def _relatives(self) -> dict[str, str]:
        """For each new language, the old one whose tag it copies: a relative, or else its usual partner."""
        old, new = self._old.languages, self._new.languages[len(self._old.languages) :]
        pairs = [tuple(map(self._new.own_code, pair)) for pair in self._folder.pairs("train")] if self._folder else []
        found = {}
        for language in new if old else ():
            partners = Counter(code for pair in pairs if language in pair for code in pair if code in old)
            found[language] = related_language(language, old) or max(old, key=partners.__getitem__)
        return found

    def _start_embeddings(self, table: Tensor) -> list[int]:
        size, replaced, used = len(self._old), self._replaced_ids, self._used
        is_known = torch.arange(len(table)) < size
        for filler in (self._old.unk, self._old.pad):
            is_known[:size] &= (table[:size, :_COMPARED_COLUMNS] != table[filler, :_COMPARED_COLUMNS]).any(1)
        ids = sorted({*range(size, len(table)), *used[~is_known[used]].tolist()})
        if not ids:
            return ids

        typical = used[is_known[used]]
        typical_rows = table[typical] if len(typical) >= _LEAST_TYPICAL_ROWS else table[:size]
        centre, spread = typical_rows.mean(0), typical_rows.std(0).norm()
        noise = F.normalize(torch.randn(len(ids), table.shape[1], generator=self._generator))
        resembled = [
            weight * F.normalize(_weighted_sums(links, ids, is_known, table, centre))
            for weight, links in ((_TRANSLATIONS, self._translations), (_PARTS, self._parts(ids)))
        ]
        rows = centre + _LIKENESS * spread * F.normalize(noise + sum(resembled))
        for row, own, index in zip(rows, noise, ids, strict=True):
            if index in replaced and (is_known[replaced[index]] or index in self._tags):
                likeness = 1.0 if index in self._tags else _LIKENESS
                row.copy_(centre.lerp(table[replaced[index]], likeness) + _NOISE * spread * own)
        table[ids] = rows
        return ids

    @cached_property
    def _tags(self) -> dict[int, int]:
        """For each new tag's id, the old id that it copies. A model without tags has one token for every language."""
        added = self._new.languages[len(self._old.languages) :]
        sources = {code: self._relatives.get(code, code) for code in added}
        has_tags = self._old.languages or self._old.any_tag is not None
        return {self._new.tag(code): self._old.tag(source) for code, source in sources.items() if has_tags}

    @cached_property
    def _replaced_ids(self) -> dict[int, int]:
        """For each new id, the old id that it replaces."""
        replaced, ids = dict(self._tags), self._old.ids
        for index in range(len(self._old), len(self._new)) if self._old.model else ():
            if text := self._text(index):
                folded = self._old.processor.normalize(f"0{text}0").removeprefix(SPACE_MARK)[1:-1]
                if (symbol := symbol_of(folded or SPACE_MARK)) in ids:
                    replaced[index] = ids[symbol]
        return replaced

    def _parts(self, ids: list[int]) -> Lexicon:
        """Links each of `ids` to the old pieces that spelled its text."""
        meaningless = {*self._old.byte_ids, self._old.ids.get(SPACE_MARK)}
        spelled = self._old.encode_batch([self._text(index).strip(" ") for index in ids])
        links = [(index, part) for index, parts in zip(ids, spelled, strict=True) for part in parts]
        pieces, parts = np.array([link for link in links if link[1] not in meaningless], np.int64).reshape(-1, 2).T
        return Lexicon(pieces, parts, np.ones(len(parts)))

    @cached_property
    def _translations(self) -> Lexicon:
        folder, pairs = self._folder, self._folder.pairs("train") if self._folder else []
        return mean_lexicon([folder.lexicon(way) for a, b in pairs for way in ((a, b), (b, a)) if folder])

    def _text(self, index: int) -> str:
        """Returns a piece's text, or "" for a control id or a part of a character."""
        text = self._new.piece_text(index)
        return "" if "\ufffd" in text or index in self._new.byte_ids else text


def _weighted_sums(links: Lexicon, ids: list[int], is_known: Tensor, table: Tensor, centre: Tensor) -> Tensor:
    """Returns, for each of `ids`, the weighted sum of its linked known rows less `centre`. Ids and links are sorted."""
    sources, targets, weights = map(torch.from_numpy, links)
    is_wanted = torch.isin(sources, torch.tensor(ids)) & is_known[targets]
    sources, targets, weights = sources[is_wanted], targets[is_wanted], weights[is_wanted].to(table)
    starts = torch.searchsorted(sources, torch.tensor(ids))
    totals = torch.zeros(len(table)).index_add_(0, sources, weights)[ids, None]
    return F.embedding_bag(targets, table, starts, mode="sum", per_sample_weights=weights) - totals * centre
