"""Searches on a CPU with NumPy, which starts at once and needs neither torch nor fairseq."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from threading import Lock

import numpy as np

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.blas import blas_threads
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.translation.numpy_network import NumpyNetwork
from fairseq_cmpt.translation.numpy_search import Output, search_together
from fairseq_cmpt.translation.operations import Operations
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions

_GROUP_HYPOTHESES = 640
_MAX_WORKERS = 8  # between NumPy's calls, they take turns at the interpreter
_one_search_at_a_time = Lock()  # each takes all the cores, and sets the threads of the whole process


class NumpyEngine:
    batch_hypotheses = 160

    def __init__(self, card: ModelCard, weights: Mapping[str, np.ndarray], operations: Operations) -> None:
        """`weights` is a `Network`'s state dict, in float32."""
        self.card, self._weights, self.operations = card, weights, operations
        self._outputs: dict[str, Output] = {}
        self._random = np.random.default_rng()

    @cached_property
    def network(self) -> NumpyNetwork:
        return NumpyNetwork(self.card.config, self._weights, self.operations)

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        def search_one(group: list[Batch], random: np.random.Generator) -> list[list[Candidate]]:
            with np.errstate(all="ignore"):  # infinities are meant
                return search_together(self.network, self._output(group[0].language), group, options, random)

        groups, cores = _grouped(batches, _GROUP_HYPOTHESES // options.hypotheses), usable_cores()
        randoms = self._random.spawn(len(groups)) if options.sampling else [self._random] * len(groups)
        # A search on each core is faster than all cores on each search.
        workers = min(cores, len(groups), _MAX_WORKERS)
        with _one_search_at_a_time, blas_threads(1 if workers > 1 else cores) as is_set:
            if workers > 1 and (is_set or type(self.operations) is not Operations):  # else BLAS has its own threads
                with ThreadPoolExecutor(workers) as pool:  # the longest first, so that the workers end together
                    found = list(pool.map(search_one, groups[::-1], randoms[::-1]))[::-1]
            else:
                found = list(map(search_one, groups, randoms))
        return [candidates for of_group in found for candidates in of_group]

    def seed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed % 2**64)

    def _output(self, language: str) -> Output:
        if language not in self._outputs:
            eos = self.card.translating_tokenizer().eos
            ids = np.array([eos, *(index for index in self.card.writable_ids(language) if index != eos)])
            self._outputs[language] = Output(ids, self.network.output_layer(ids))
        return self._outputs[language]


def _grouped(batches: list[Batch], max_sources: int) -> list[list[Batch]]:
    """Neighbours of like lengths are decoded together: a step costs some 200 calls, however few sentences are left."""
    groups: list[list[Batch]] = []
    for batch in batches:
        last = groups[-1] if groups else []
        if (
            last
            and last[0].language == batch.language
            and sum(len(one.sources) for one in [*last, batch]) <= max_sources
            and len(batch.sources[-1]) <= 2 * len(last[0].sources[0]) + 8
        ):
            last.append(batch)
        else:
            groups.append([batch])
    return groups
