"""Searches with fairseq's generator: on a GPU, in ensembles and in fairseq's own commands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from fairseq.search import Sampling
from torch.nn import functional as F

from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.dictionaries import TextDictionary
from fairseq_cmpt.models.generator import Generator
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.nn.packing import padded
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions, ranked
from fairseq_cmpt.translation.translator import Translator

_BATCH_HYPOTHESES = {"cpu": 320, "cuda": 2560}


class FairseqEngine:
    def __init__(self, card: ModelCard, models: Sequence[CMPTModel]) -> None:
        """Several models are an ensemble."""
        self.card, self.models, self.tokenizer = card, list(models), models[0].tokenizer
        self.device = models[0].model.shared.weight.device
        self.batch_hypotheses = _BATCH_HYPOTHESES[self.device.type]

    @classmethod
    def of(cls, stored: StoredModel, device: str | None = None) -> "FairseqEngine":
        dictionary = TextDictionary(stored.card.translating_tokenizer())
        return cls(stored.card, [CMPTModel(stored.network().to(chosen_device(device)), dictionary)])

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        generator = self.generator(options)
        if self.card.stock_search:
            generator.search_as_stock()
        return [_best(found, batch, options) for batch in batches for found in self._search(generator, batch)]

    @torch.inference_mode()
    def score(self, batch: Batch, targets: list[list[int]]) -> list[list[float]]:
        """An ensemble's first model serves, as the scores only tell which words belong together."""
        network, pad = self.models[0].model.eval(), self.tokenizer.pad
        read = [[*batch.target_start, *target] for target in targets]
        written = torch.tensor([index for ids in read for index in (*ids[1:], self.tokenizer.eos)], device=self.device)
        source = network.encode(padded(batch.sources, pad).to(self.device))
        logits = network.logits(network.decode(padded(read, pad).to(self.device), source).states)
        scores = -F.cross_entropy(logits.float(), written, reduction="none").cpu()
        return [one[len(batch.target_start) - 1 :].tolist() for one in scores.split(list(map(len, read)))]

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def generator(self, options: SearchOptions) -> Generator:
        dictionary = self.models[0].decoder.dictionary
        top_k = min(options.top_k, len(dictionary)) or -1
        sampling = Sampling(dictionary, top_k, options.top_p if options.top_p < 1 else -1)
        return Generator(
            self.models,
            dictionary,
            beam_size=options.hypotheses,
            temperature=options.temperature,
            no_repeat_ngram_size=options.blocked_run,
            search_strategy=sampling if options.sampling else None,
        )

    def guidance(self, batch: Batch) -> dict[str, Any]:
        """The generator's `prefix_tokens` and `constraints`."""
        forced = batch.target_start[1:]
        return {"prefix_tokens": torch.tensor([forced] * len(batch.sources), device=self.device)} if forced else {}

    @torch.inference_mode()
    def _search(self, generator: Generator, batch: Batch) -> list[list[dict[str, Any]]]:
        (start, *forced), guidance = batch.target_start, self.guidance(batch)
        writable = torch.tensor(self.card.writable_ids(batch.language), device=self.device)
        if "constraints" in guidance:  # a user's words need not be on the shortlist
            writable = torch.cat([writable, guidance["constraints"].flatten().to(writable)])
        generator.limit_to(writable, batch.max_length, len(forced))
        sample = {"net_input": {"src_tokens": padded(batch.sources, self.tokenizer.pad).to(self.device)}}
        return generator.generate(self.models, sample, bos_token=start, **guidance)


def _best(hypotheses: list[dict[str, Any]], batch: Batch, options: SearchOptions) -> list[Candidate]:
    forced = len(batch.target_start) - 1
    ended = [(one["tokens"].tolist()[forced:-1], one["positional_scores"].tolist()[forced:]) for one in hypotheses]
    winners = ranked([(sum(scores), len(ids)) for ids, scores in ended], batch.max_length, options)
    return [Candidate(ended[index][0], score, ended[index][1][: batch.max_length]) for index, score in winners]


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

    It takes the mildest of their tuned searches, and no estimator, as each fits one member.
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
    tuned = (to for to in cards[0].searches if all(to in card.searches for card in cards))
    searches = {to: TunedSearch(*map(min, zip(*(card.searches[to] for card in cards), strict=True))) for to in tuned}
    directions = tuple(dict.fromkeys(one for card in cards for one in card.directions))
    return replace(
        cards[0],
        directions=directions,
        config=config,
        targets=targets,
        shortlists=shortlists,
        copied_ids=copied,
        searches=searches,
        estimators={},
    )
