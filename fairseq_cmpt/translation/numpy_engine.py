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
_FEW_PIECES = 2500  # with their padding. So few are decoded together whatever their lengths, as a server's are.
_WIDE = 512  # such a model spends its time on products, so even a few sentences are shared among the cores
_MAX_WORKERS = 8  # between NumPy's calls, they take turns at the interpreter
_one_search_at_a_time = Lock()  # each takes all the cores, and sets the threads of the whole process


class NumpyEngine:
    batch_hypotheses = 160

    def __init__(self, card: ModelCard, weights: Mapping[str, np.ndarray], operations: Operations) -> None:
        """`weights` is a `Network`'s state dict, in float32."""
        self.card, self._weights, self.operations = card, weights, operations
        self._outputs: dict[str | None, Output] = {}
        self._random = np.random.default_rng()

    @cached_property
    def network(self) -> NumpyNetwork:
        return NumpyNetwork(self.card.config, self._weights, self.operations)

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        def search_one(group: list[Batch], random: np.random.Generator) -> list[list[Candidate]]:
            with np.errstate(all="ignore"):  # infinities are meant
                return search_together(self.network, outputs[group[0].language], group, options, random)

        cores, most = usable_cores(), _GROUP_HYPOTHESES // options.hypotheses
        if self.card.config.width >= _WIDE and not options.sampling:  # draws must not depend on the cores
            most = min(most, -(-sum(len(batch.sources) for batch in batches) // min(cores, _MAX_WORKERS)))
            batches = [part for batch in batches for part in _parts(batch, most)]
        groups = _grouped(batches, most)
        randoms = self._random.spawn(len(groups)) if options.sampling else [self._random] * len(groups)
        # A search on each core is faster than all cores on each search.
        workers = min(cores, len(groups), _MAX_WORKERS)
        outputs = {group[0].language: self._output(group[0].language) for group in groups}  # once for all workers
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
        if (key := language if language in self.card.shortlists else None) not in self._outputs:
            tokenizer = self.card.translating_tokenizer()
            eos, specials = tokenizer.eos, np.array([one for one in tokenizer.control_ids if one != tokenizer.eos])
            ids = np.array([eos, *(index for index in self.card.writable_ids(language) if index != eos)])
            of_specials = self.network.output_layer(specials) if self.card.stock_search else None
            self._outputs[key] = Output(ids, self.network.output_layer(ids), of_specials)
        return self._outputs[key]


def _parts(batch: Batch, size: int) -> list[Batch]:
    return [batch._replace(sources=batch.sources[first : first + size]) for first in range(0, len(batch.sources), size)]


def _grouped(batches: list[Batch], max_sources: int) -> list[list[Batch]]:
    """Neighbours of like lengths are decoded together: a step costs some 200 calls, however few sentences are left."""
    groups: list[list[Batch]] = []
    for batch in batches:
        last = groups[-1] if groups else []
        count, longest = sum(len(one.sources) for one in [*last, batch]), len(batch.sources[-1])
        if (
            last
            and last[0].language == batch.language
            and count <= max_sources
            and (longest <= 2 * len(last[0].sources[0]) + 8 or count * longest <= _FEW_PIECES)
        ):
            last.append(batch)
        else:
            groups.append([batch])
    return groups
