"""Searches with fairseq's generator, on our own incremental decoder."""

import torch
from fairseq.search import Sampling

from fairseq_cmpt.data.dictionaries import TextDictionary
from fairseq_cmpt.data.generation import source_batch
from fairseq_cmpt.models.cmpt import CMPTModel
from fairseq_cmpt.models.search import Generator
from fairseq_cmpt.nn.hardware import chosen_device
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions


class FairseqEngine:
    def __init__(self, stored: StoredModel, device: str | None = None) -> None:
        self.device = chosen_device(device)
        self.dictionary = TextDictionary(stored.card.translating_tokenizer())
        self.model = CMPTModel(stored.network().to(self.device), self.dictionary)

    def search(self, batches: list[Batch], tag: int, options: SearchOptions) -> list[list[Candidate]]:
        return [candidates for batch in batches for candidates in self._search(batch, tag, options)]

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def _search(self, batch: Batch, tag: int, options: SearchOptions) -> list[list[Candidate]]:
        top_k = min(options.top_k, len(self.dictionary)) or -1
        sampling = Sampling(self.dictionary, top_k, options.top_p if options.top_p < 1 else -1)
        generator = Generator(
            [self.model],
            self.dictionary,
            beam_size=options.hypotheses,
            max_len_b=batch.max_length,
            len_penalty=options.length_penalty,
            temperature=options.temperature,
            no_repeat_ngram_size=options.no_repeat_ngram,
            search_strategy=sampling if options.sampling else None,
        )
        sample = {"net_input": {"src_tokens": source_batch(batch.sources).to(self.device)}}
        with torch.inference_mode():
            results = generator.generate([self.model], sample, bos_token=tag)
        return [
            [Candidate(found["tokens"][:-1].tolist(), float(found["score"])) for found in best[: options.nbest]]
            for best in results
        ]
