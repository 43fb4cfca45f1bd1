"""Searches with CTranslate2, which needs neither torch nor fairseq."""

import json
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions


class CTranslate2Engine:
    batch_hypotheses = 320

    def __init__(self, folder: Path, tokenizer: Tokenizer, device: str | None = None) -> None:
        self.library = import_extra("ctranslate2", "ctranslate2")
        self.folder, self.tokenizer = folder, tokenizer
        self.device = device or ("cuda" if self.library.get_cuda_device_count() else "cpu")
        # A batch on each core is faster than all cores on each batch.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.searcher = self._open(workers=cores if self.device == "cpu" else 1, threads=1)
        # An export of format 1 puts the first and the last token around a source by itself.
        self._unframed = (
            slice(1, -1) if json.loads((folder / "config.json").read_bytes())["add_source_bos"] else slice(None)
        )

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        searches = [self._start(batches, options)]
        if not options.sampling and options.hypotheses > 1:
            # CTranslate2 stops once `beam` hypotheses have ended, though they be stumps beside a confident one that
            # is still open. Greedy search finishes that one.
            searches.append(self._start(batches, replace(options, beam=1, nbest=1)))
        return [self._best(futures, options) for futures in zip(*searches, strict=True)]

    def seed(self, seed: int) -> None:
        self.library.set_random_seed(seed % 2**31)
        vars(self).pop("sampler", None)  # only a new thread takes a new seed

    @cached_property
    def sampler(self) -> Any:
        """One worker, because draws would otherwise depend on which worker is free."""
        return self._open(workers=1, threads=0)

    def _start(self, batches: list[Batch], options: SearchOptions) -> list[Any]:
        """A future for each source."""
        symbols = self.tokenizer.symbols
        return [
            future
            for sources, start, max_length, _ in batches
            for future in (self.sampler if options.sampling else self.searcher).translate_batch(
                [[symbols[index] for index in source[self._unframed]] for source in sources],
                target_prefix=[[symbols[index] for index in start]] * len(sources),
                beam_size=1 if options.sampling else options.hypotheses,
                num_hypotheses=options.nbest,
                length_penalty=options.length_penalty,
                no_repeat_ngram_size=options.no_repeat_ngram,
                sampling_topk=min(options.top_k, len(symbols)) if options.sampling else 1,
                sampling_topp=options.top_p,
                sampling_temperature=options.temperature,
                suppress_sequences=[[symbols[index]] for index in self.tokenizer.banned_ids],
                max_input_length=0,
                max_decoding_length=max_length + len(start) - 1,
                return_scores=True,
                asynchronous=True,
            )
        ]

    def _best(self, futures: tuple[Any, ...], options: SearchOptions) -> list[Candidate]:
        ids, found = self.tokenizer.ids, list[Candidate]()
        controls = {*self.tokenizer.banned_ids, self.tokenizer.eos}
        for result in (future.result() for future in futures):
            known = [candidate.ids for candidate in found]
            for pieces, score in zip(result.hypotheses, result.scores, strict=True):
                written = [ids[piece] for piece in pieces if ids[piece] not in controls]
                if written not in known:
                    found.append(Candidate(written, score))
        return sorted(found, key=lambda candidate: -candidate.score)[: options.nbest]

    def _open(self, workers: int, threads: int) -> Any:
        try:
            return self.library.Translator(str(self.folder), self.device, inter_threads=workers, intra_threads=threads)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"CTranslate2 cannot open {self.folder} on {self.device}: {error}") from None
