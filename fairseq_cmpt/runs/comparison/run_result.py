"""The settings and scores of one run. They hold no text, and can be kept as JSON when its folder is gone."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairseq_cmpt.metrics.significance import BLOCKS, Measure
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import check_format


class Input(NamedTuple):
    """A run's data or starting model. The fingerprint identifies it, and the details are shown where two differ."""

    fingerprint: str
    details: dict[str, str]


class Scored(NamedTuple):
    """A run's scores on one test set, or on the part of one that came from one corpus."""

    fingerprints: list[str]  # hashes of the test set, from the coarsest to the finest
    measures: dict[str, Measure]  # by metric
    signature: str = ""

    @property
    def lines(self) -> int:
        return next(iter(self.measures.values())).lines


@dataclass(frozen=True)
class RunResult:
    name: str
    seed: int
    settings: dict[str, str]
    flags: dict[str, dict[str, str]]  # fairseq-train's flags, by stage
    inputs: dict[str, Input]
    updates: int | None
    minutes: float | None
    split: str
    texts: dict[str, Scored]  # by a name like "bo-zh", "bo-zh news" or "pairs"
    folder: Path | None = field(default=None, compare=False)  # None if it was read from JSON

    @property
    def setup(self) -> object:
        """A key that is equal for runs that differ at most in their seed."""
        return self.settings, self.flags, {name: one.fingerprint for name, one in self.inputs.items()}

    def to_json(self) -> dict[str, Any]:
        texts = {
            name: text._asdict() | {"measures": {metric: _stored(one) for metric, one in text.measures.items()}}
            for name, text in self.texts.items()
        }
        inputs = {name: one._asdict() for name, one in self.inputs.items()}
        plain = {name: value for name, value in vars(self).items() if name != "folder"}
        return plain | {"inputs": inputs, "texts": texts}


def load_results(path: Path) -> list[RunResult]:
    """Reads the output of `cmpt compare --json`."""
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored["format"], path)
        if results := list(map(_result, stored["runs"])):
            return results
    except UserError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise UserError(f"{path} is neither a run's folder nor the output of cmpt compare --json; name one of those")


def fingerprint_of(lines: Iterable[str]) -> str:
    return sha256("\n".join(lines).encode()).hexdigest()[:16]


def _stored(measure: Measure) -> dict[str, Any]:
    return vars(measure) | {"shifts": b64encode(measure.shifts.astype("<f4").tobytes()).decode()}


def _result(stored: dict[str, Any]) -> RunResult:
    def measure(score: float, lines: int, shifts: str) -> Measure:
        return Measure(float(score), int(lines), np.frombuffer(b64decode(shifts), "<f4").reshape(BLOCKS))

    texts = {
        name: Scored(**text | {"measures": {metric: measure(**one) for metric, one in text["measures"].items()}})
        for name, text in stored["texts"].items()
    }
    inputs = {name: Input(**one) for name, one in stored["inputs"].items()}
    return replace(RunResult(**stored), inputs=inputs, texts=texts, folder=None)
