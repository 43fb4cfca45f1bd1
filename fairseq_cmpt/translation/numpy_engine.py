"""Searches on a CPU with NumPy alone, which starts at once and needs neither torch nor fairseq."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from threading import Lock

import numpy as np

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.blas import blas_threads
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.translation.numpy_network import NumpyNetwork
from fairseq_cmpt.translation.numpy_search import Output, search_batch
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions

_MAX_WORKERS = 8  # between NumPy's calls, they take turns at the interpreter
_one_search_at_a_time = Lock()  # each takes all the cores, and sets the threads of the whole process


class NumpyEngine:
    batch_hypotheses = 320

    def __init__(self, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
        """`weights` is a `Network`'s state dict, in float32."""
        self.card, self._weights = card, weights
        self._outputs: dict[str, Output] = {}
        self._random = np.random.default_rng()

    @cached_property
    def network(self) -> NumpyNetwork:
        return NumpyNetwork(self.card.config, self._weights)

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        def search_one(batch: Batch, random: np.random.Generator) -> list[list[Candidate]]:
            with np.errstate(all="ignore"):  # infinities are meant
                return search_batch(self.network, self._output(batch.language), batch, options, random)

        randoms = self._random.spawn(len(batches)) if options.sampling else [self._random] * len(batches)
        # A batch on each core is faster than all cores on each batch.
        cores = usable_cores()
        workers = min(cores, len(batches), _MAX_WORKERS)
        with _one_search_at_a_time, blas_threads(1 if workers > 1 else cores) as is_set:
            if workers > 1 and is_set:
                with ThreadPoolExecutor(workers) as pool:  # the longest first, so that the workers end together
                    found = list(pool.map(search_one, batches[::-1], randoms[::-1]))[::-1]
            else:
                found = list(map(search_one, batches, randoms))
        return [candidates for of_batch in found for candidates in of_batch]

    def seed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed % 2**64)

    def _output(self, language: str) -> Output:
        if language not in self._outputs:
            eos = self.card.translating_tokenizer().eos
            ids = np.array([eos, *(index for index in self.card.writable_ids(language) if index != eos)])
            self._outputs[language] = Output(ids, self.network.embedding[ids])
        return self._outputs[language]
