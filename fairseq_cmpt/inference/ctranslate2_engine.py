"""Searches with CTranslate2, which needs neither torch nor fairseq."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cmpt.inference.search import Batch, Candidate, SearchOptions
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.vocabulary import EOS, Vocabulary


class CTranslate2Engine:
    def __init__(self, folder: Path, vocabulary: Vocabulary, device: str | None = None) -> None:
        self.library = import_extra("ctranslate2", "ctranslate2")
        self.folder, self.vocabulary = folder, vocabulary
        self.device = device or ("cuda" if self.library.get_cuda_device_count() else "cpu")
        # A batch on each core is faster than all cores on each batch.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.searcher = self._open(workers=cores if self.device == "cpu" else 1, threads=1)

    def search(self, batches: list[Batch], tag: int, options: SearchOptions) -> list[list[Candidate]]:
        symbols, ids = self.vocabulary.symbols, self.vocabulary.ids
        translator = self.sampler if options.sampling else self.searcher
        settings = {
            "beam_size": 1 if options.sampling else options.hypotheses,
            "num_hypotheses": options.nbest,
            "length_penalty": options.length_penalty,
            "no_repeat_ngram_size": options.no_repeat_ngram,
            "sampling_topk": min(options.top_k, len(symbols)) if options.sampling else 1,
            "sampling_topp": options.top_p,
            "sampling_temperature": options.temperature,
            "suppress_sequences": [[symbols[index]] for index in self.vocabulary.banned_ids],
        }
        pending = [
            result
            for sources, max_length in batches
            for result in translator.translate_batch(
                [[symbols[index] for index in source] for source in sources],
                target_prefix=[[symbols[tag]]] * len(sources),
                max_input_length=0,
                max_decoding_length=max_length,
                return_scores=True,
                asynchronous=True,
                **settings,
            )
        ]
        return [
            [
                Candidate([ids[piece] for piece in pieces if ids[piece] not in (tag, EOS)], score)
                for pieces, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in (future.result() for future in pending)
        ]

    def seed(self, seed: int) -> None:
        self.library.set_random_seed(seed % 2**31)
        vars(self).pop("sampler", None)  # only a new thread takes a new seed

    @cached_property
    def sampler(self) -> Any:
        """One worker, because draws would otherwise depend on which worker is free."""
        return self._open(workers=1, threads=0)

    def _open(self, workers: int, threads: int) -> Any:
        try:
            return self.library.Translator(str(self.folder), self.device, inter_threads=workers, intra_threads=threads)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"CTranslate2 cannot open {self.folder} on {self.device}: {error}") from None
