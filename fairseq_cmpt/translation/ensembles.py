"""Several models that translate together, by the mean of their probabilities, as in `fairseq-generate`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.data.dictionaries import TextDictionary
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.fairseq_engine import FairseqEngine
from fairseq_cmpt.translation.translator import Translator


def ensemble_translator(paths: Sequence[Path], device: str | None = None) -> Translator:
    """Of model folders or checkpoints. Their shapes may differ, and their vocabularies may not."""
    members = [StoredModel.load(path) for path in paths]
    tokenizer = members[0].card.translating_tokenizer()
    for path, member in zip(paths, members, strict=True):
        theirs = member.card.translating_tokenizer()
        if (theirs.fingerprint, theirs.languages) != (tokenizer.fingerprint, tokenizer.languages):
            raise UserError(
                f"{path} has another vocabulary than {paths[0]}; train an ensemble's models with one --vocab"
            )
    card, dictionary = ensemble_card([member.card for member in members]), TextDictionary(tokenizer)
    models = [CMPTModel(member.network().to(chosen_device(device)), dictionary) for member in members]
    return Translator(card, FairseqEngine(card, models))


def ensemble_card(cards: Sequence[ModelCard]) -> ModelCard:
    """It reads and writes no more than its shortest member can, and writes any piece that one of them may.

    It keeps a tuned search only where all have the same.
    """
    stacks = {
        name: min((card.config.stacks[name] for card in cards), key=lambda stack: stack.max_positions)
        for name in ("encoder", "decoder")
    }
    shortlists = {
        language: tuple(sorted({index for card in cards for index in card.shortlists[language]}))
        for language in cards[0].shortlists
        if all(language in card.shortlists for card in cards)
    }
    targets = tuple(dict.fromkeys(language for card in cards for language in card.targets))
    config = replace(cards[0].config, encoder=stacks["encoder"], decoder=stacks["decoder"])
    copied = tuple(sorted({index for card in cards for index in card.copied_ids}))
    searches = {to: one for to, one in cards[0].searches.items() if all(card.searches.get(to) == one for card in cards)}
    directions = tuple(dict.fromkeys(one for card in cards for one in card.directions))
    return replace(
        cards[0],
        directions=directions,
        config=config,
        targets=targets,
        shortlists=shortlists,
        copied_ids=copied,
        searches=searches,
    )
