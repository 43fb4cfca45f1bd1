"""Searches with CTranslate2, which needs neither torch nor fairseq."""

import ctypes
import json
import logging
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from fairseq_cmpt.saved.arrays import in_float32
from fairseq_cmpt.saved.card import CTRANSLATE2_FILE, ModelCard
from fairseq_cmpt.saved.ctranslate2_files import (
    CONFIG_FILE,
    SHORTLIST_FILE,
    VOCABULARY_FILE,
    ctranslate2_files,
    shortlist_file,
)
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.search import Batch, Candidate, SearchOptions, ranked

logger = logging.getLogger(__name__)

CUBLAS_REMEDY = "CTranslate2 needs cuBLAS 12: pip install nvidia-cublas-cu12"
_MAX_TOP_P_PIECES_ON_GPU = 8192  # its kernel sorts them in one block of threads
_IMPOSSIBLE = -1e9  # a beam wider than the choice of pieces is filled up with hypotheses that score less


class Device(NamedTuple):
    kind: str
    number: int = 0

    def __str__(self) -> str:
        return "cpu" if self == CPU else f"{self.kind}:{self.number}"


CPU = Device("cpu")


class CTranslate2Engine:
    batch_hypotheses = 320

    def __init__(self, card: ModelCard, model: Path | Mapping[str, Any], device: str | None = None) -> None:
        """`model` is an export, or a `Network`'s state dict, which is converted in memory."""
        import ctranslate2  # on demand, as it takes a fifth of a second

        self.library = ctranslate2
        self.card, self.tokenizer, self._model = card, card.translating_tokenizer(), model
        self.device, self._may_fall_back = self._named_device(device), device is None
        self._searchers: dict[tuple[int, str | None, Device], Any] = {}
        self._samplers: dict[tuple[int, str | None, Device], Any] = {}
        self._banned = [[self.tokenizer.symbols[index]] for index in self.tokenizer.banned_ids]
        self._name, self._unframed = "this model", slice(None)
        if isinstance(model, Path):
            self._name, self._written_at = str(model), (model / CTRANSLATE2_FILE).stat().st_mtime_ns
            if json.loads((model / CONFIG_FILE).read_bytes())["add_source_bos"]:
                self._unframed = slice(1, -1)  # this export frames a source by itself

    def search(self, batches: list[Batch], options: SearchOptions) -> list[list[Candidate]]:
        # The longest first, so that the workers end together.
        started = [(batch, self._start(batch, options)) for batch in reversed(batches)][::-1]
        return [self._best(future.result(), batch, options) for batch, futures in started for future in futures]

    def score(self, batch: Batch, targets: list[list[int]]) -> list[list[float]]:
        symbols = self.tokenizer.symbols
        found = self._translator(batch.language, SearchOptions()).score_batch(
            [[symbols[index] for index in source[self._unframed]] for source in batch.sources],
            [[symbols[index] for index in (*batch.target_start, *target)] for target in targets],
            max_input_length=0,
        )
        return [one.log_probs[len(batch.target_start) - 1 :] for one in found]

    def seed(self, seed: int) -> None:
        self.library.set_random_seed(seed % 2**31)
        # Only a new thread takes a new seed.
        self._samplers = {key: opened for key, opened in self._samplers.items() if key[0] != os.getpid()}

    def _named_device(self, name: str | None) -> Device:
        """Without a name, the first GPU if there is one."""
        if name == "cpu":
            return CPU
        gpus = {f"cuda:{number}": Device("cuda", number) for number in range(self.library.get_cuda_device_count())}
        if name is None and not gpus:
            return CPU
        if device := gpus.get("cuda:0" if name is None or name == "cuda" else name):
            return device
        raise UserError(f"there is no device {name!r} here; use {' or '.join(['cpu', *gpus])}")

    def _start(self, batch: Batch, options: SearchOptions) -> list[Any]:
        """A future for each source."""
        symbols, forced = self.tokenizer.symbols, len(batch.target_start) - 1
        top_k = options.top_k if options.top_k < self._output_size(batch.language) else 0
        return self._translator(batch.language, options).translate_batch(
            [[symbols[index] for index in source[self._unframed]] for source in batch.sources],
            target_prefix=[[symbols[index] for index in batch.target_start]] * len(batch.sources),
            beam_size=1 if options.sampling else options.hypotheses,
            num_hypotheses=options.hypotheses,
            length_penalty=0,  # only then does it wait for the best hypothesis to end; `ranked` applies the penalty
            no_repeat_ngram_size=options.blocked_run,
            sampling_topk=top_k if options.sampling else 1,
            sampling_topp=options.top_p,
            sampling_temperature=options.temperature,
            suppress_sequences=self._banned,
            use_vmap=batch.language in self.card.shortlists,
            max_input_length=0,
            min_decoding_length=1 + forced,
            max_decoding_length=batch.max_length + forced,
            return_scores=True,
            asynchronous=True,
        )

    def _best(self, result: Any, batch: Batch, options: SearchOptions) -> list[Candidate]:
        found = zip(result.hypotheses, result.scores, strict=True)
        ended = [(pieces[len(batch.target_start) - 1 :], total) for pieces, total in found if total > _IMPOSSIBLE]
        winners = ranked([(total, len(pieces)) for pieces, total in ended], batch.max_length, options)
        ids = self.tokenizer.ids
        return [Candidate([ids[piece] for piece in ended[index][0]], score) for index, score in winners]

    def _output_size(self, language: str) -> int:
        return len(self.card.writable_ids(language) if language in self.card.shortlists else self.tokenizer)

    def _translator(self, language: str, options: SearchOptions) -> Any:
        """CTranslate2 takes a shortlist only as it loads a model, so each shortlist has a translator of its own."""
        # To a shortlist it adds its special tokens and the prefix, and pads it.
        is_too_wide = self._output_size(language) + 32 * (language in self.card.shortlists) > _MAX_TOP_P_PIECES_ON_GPU
        device = CPU if options.top_p < 1 and is_too_wide else self.device
        opened = self._samplers if options.sampling else self._searchers
        # A forked process has none of its parent's worker threads, and would wait for them for ever.
        key = os.getpid(), language if language in self.card.shortlists else None, device
        if key not in opened:
            try:
                opened[key] = self._open(*key[1:], options.sampling)
            except UserError:
                raise
            except (RuntimeError, ValueError) as error:
                self._fall_back_or_refuse(device, str(error))
                return self._translator(language, options)
        return opened[key]

    def _fall_back_or_refuse(self, device: Device, cause: str) -> None:
        problem = f"CTranslate2 cannot run {self._name} on {device}: {cause}"
        if device == CPU:
            raise UserError(problem + "; export it again" * isinstance(self._model, Path)) from None
        problem += f" ({CUBLAS_REMEDY})" * ("cublas" in cause.lower())
        if not self._may_fall_back:
            raise UserError(f"{problem}; or pass --device cpu") from None
        logger.warning("%s; using the CPU", problem)
        self.device = CPU

    def _open(self, shortlisted: str | None, device: Device, sampling: bool) -> Any:
        # A batch on each core is faster than all cores on each batch. But draws would depend on which worker is free.
        workers, threads = (usable_cores(), 1) if device == CPU and not sampling else (1, usable_cores())
        if device != CPU:
            load_pips_cublas()
        translator = self.library.Translator(
            self._name,
            device.kind,
            device_index=device.number,
            inter_threads=workers,
            intra_threads=threads,
            files=self._files(shortlisted),
        )
        if device != CPU:  # a missing cuBLAS, or a GPU that it was not built for, shows only at the first product
            end = [self.tokenizer.symbols[self.tokenizer.eos]]
            translator.translate_batch([end], target_prefix=[end], beam_size=1, max_decoding_length=2)
        return translator

    def _files(self, shortlisted: str | None) -> dict[str, Any] | None:
        """None if it can read the export by itself, which takes less memory."""
        if not isinstance(self._model, Path):
            files = ctranslate2_files(self.card, in_float32(self._model))
        elif (self._model / CTRANSLATE2_FILE).stat().st_mtime_ns != self._written_at:
            raise UserError(f"{self._model} was replaced while it was in use; load it again")
        elif shortlisted:
            files = {
                name: (self._model / name).read_bytes() for name in (CTRANSLATE2_FILE, CONFIG_FILE, VOCABULARY_FILE)
            }
        else:
            return None
        if shortlisted:
            files[SHORTLIST_FILE] = shortlist_file(self.card, [shortlisted])
        # Each file is let go once it is read, which spares a large model one copy.
        return {name: SimpleNamespace(read=partial(files.pop, name)) for name in list(files)}


def load_pips_cublas() -> None:
    """pip puts cuBLAS where the system's loader does not look. Once it is loaded, CTranslate2 finds it by its name."""
    for pattern in ("lib/libcublasLt.so.12", "lib/libcublas.so.12", "bin/cublasLt64_12.dll", "bin/cublas64_12.dll"):
        paths = (Path(folder, "nvidia/cublas", pattern) for folder in sys.path)
        if path := next(filter(Path.is_file, paths), None):
            with suppress(OSError):
                ctypes.CDLL(str(path))
