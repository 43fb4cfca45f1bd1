"""Train and use your own translator. `load` opens a model, and the other functions are commands of `cmpt`.

A command's other flags are keywords, like `lang_pairs="bo-zh"`, and `cmpt train --help` lists them. A mistake raises
`UserError`. Each function imports what it needs when it is called, so that importing the package costs nothing.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairseq_cmpt.support.errors import UserError

if TYPE_CHECKING:
    from fairseq_cmpt.cli.train import FinishedRun
    from fairseq_cmpt.cli.update import FinishedUpdate
    from fairseq_cmpt.corpus.aligning.documents import Alignment
    from fairseq_cmpt.model import Model

__version__ = "0.3.0.dev0"
__all__ = ["UserError", "align", "load", "score", "select", "train", "update"]

File = str | os.PathLike[str]
Option = File | float | Sequence[File | float] | None  # True passes a switch, and False or None leaves a flag out


def load(model: File, device: str | None = None) -> "Model":
    """Opens a model folder, a checkpoint or a CTranslate2 export."""
    from fairseq_cmpt.model import Model

    return Model(Path(model), device)


def align(first: File, second: File, pair: str, out: File, **options: Option) -> "list[Alignment]":
    """`cmpt align`. Returns each document's alignment, whose `pairs` have a `row` of two texts and a `score`."""
    from fairseq_cmpt.cli.calling import call

    return call("align", [first, second], {"pair": pair, "out": out, **options})


def train(
    corpus: File | Sequence[File] = (),
    *,
    out: File,
    minutes: float | None = None,
    fairseq: Mapping[str, Option] | None = None,
    **options: Option,
) -> "FinishedRun":
    """`cmpt train`. Call it again to resume. `fairseq` has the flags of fairseq-train, like `{"dropout": 0.2}`."""
    from fairseq_cmpt.cli.calling import call

    if options.get("seeds"):
        raise UserError("train returns one run; call it for each seed, with an out of its own")
    (run,) = call("train", [corpus], {"out": out, "minutes": minutes, **options}, fairseq)
    return run


def update(
    run: File,
    corrections: File | Sequence[File],
    *,
    out: File,
    fairseq: Mapping[str, Option] | None = None,
    **options: Option,
) -> "FinishedUpdate":
    """`cmpt update`. Call it again to resume. The result's `is_worse` says whether the old model stayed."""
    from fairseq_cmpt.cli.calling import call

    return call("update", [run, corrections], {"out": out, **options}, fairseq)


def select(model: File, pool: File | Iterable[str], count: int | None = None, **options: Option) -> list[str]:
    """`cmpt select`. Returns the sentences to have translated, best first. `pool` is a file or a list of lines."""
    from fairseq_cmpt.cli.calling import as_files, call

    with as_files({"pool": pool}) as files:
        return call("select", [model, files["pool"]], {"count": count, **options})


def score(
    translations: File | Iterable[str], *references: File | Iterable[str], lang: str, **options: Option
) -> dict[str, Any]:
    """`cmpt score`. Returns what its `--json` prints. Each text is a file or a list of lines, and so is `baseline`."""
    from fairseq_cmpt.cli.calling import as_files, call

    texts = {"hyp": translations} | {name: options.pop(name) for name in ("baseline", "src") if name in options}
    with as_files(texts | {f"ref{number}": one for number, one in enumerate(references, start=1)}) as files:
        named = {name: files.pop(name) for name in texts}
        return call("score", [], {"lang": lang, "ref": [*files.values()], "json": True, **named, **options})
