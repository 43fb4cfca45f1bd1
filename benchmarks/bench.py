"""What a measurement is, and the bench on which it runs the product's commands."""

import hashlib
import json
import os
import shlex
import subprocess
import sysconfig
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parent.parent
PROGRAMS = Path(sysconfig.get_path("scripts"))  # of this Python's environment, which need not be activated
_PRODUCT = ("fairseq_cmpt/**/*.py", "fairseq_patches/*.py", "fairseq_patches/added/**/*.py")

Figures = dict[str, Any]


class CannotMeasure(Exception):
    """A corpus is missing, or a command failed."""


@dataclass(frozen=True, kw_only=True)
class Measurement(ABC):
    """Its fields are its settings. A result that was made with others is measured again."""

    corpora: tuple[str, ...] = ()  # folders under DATA; a name may hold a *
    cores: int = 2
    device: str = "cpu"

    @abstractmethod
    def measure(self, bench: "Bench") -> Figures: ...

    def settings(self) -> dict[str, Any]:
        """As a result file holds them."""
        return json.loads(json.dumps({"kind": type(self).__name__, **asdict(self)}))


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_gb: float  # resident, summed over its processes


@dataclass
class Bench:
    """Serves one experiment, and notes what its result file will say of how it was measured."""

    data: Path | None
    work: Path
    commands: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)  # what `cmpt` chose by itself

    @cached_property
    def code(self) -> str:
        """A fingerprint of the product's source, which holds its defaults, and of the pinned libraries."""
        return _fingerprint(path for pattern in (*_PRODUCT, "constraints.txt") for path in sorted(ROOT.glob(pattern)))

    def folders(self, measurement: Measurement) -> list[Path]:
        folders = []
        for name in measurement.corpora:
            if not (found := sorted(self.data.glob(name)) if self.data else []):
                raise CannotMeasure(
                    f"it needs {(self.data or Path('DATA')) / name}; docs/results.md says where to get it"
                )
            folders += found
        return folders

    def text(self, measurement: Measurement) -> str:
        """A fingerprint of its corpora."""
        files = (path for folder in self.folders(measurement) for path in sorted(folder.iterdir()))
        return _fingerprint(filter(Path.is_file, files))

    def folder(self, measurement: Measurement) -> Path:
        """For work that resumes. Other settings, code or text get another folder, so nothing old is resumed."""
        key = json.dumps([measurement.settings(), self.code, self.text(measurement)])
        folder = self.work / f"{type(measurement).__name__.lower()}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """For timings, which start anew after a stop."""
        self.work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.work) as folder:
            yield Path(folder)

    def run(self, command: str, *paths: str | Path, flags: str = "", stdin: str = "") -> Finished:
        """Runs `command`, with each {} in it replaced by one of `paths`, and then `flags`."""
        line = f"{command.format(*(shlex.quote(str(path)) for path in paths))} {flags}"
        program, *arguments = shlex.split(line)
        shown = shlex.join([program, *map(self._portable, arguments)])
        if shown not in self.commands:
            self.commands.append(shown)
        # The commands must import the very code that `code` names.
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
        pipe, start = subprocess.PIPE, time.perf_counter()
        process = subprocess.Popen(
            [PROGRAMS / program, *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=environment
        )
        try:
            with _watched_memory(process.pid) as sizes:
                output, errors = process.communicate(stdin.encode())
                seconds = time.perf_counter() - start
        except KeyboardInterrupt:
            process.terminate()  # on which `cmpt train` saves
            process.communicate()
            raise
        if process.returncode:
            printed = (output + errors).decode(errors="replace")[-3000:]
            raise CannotMeasure(f"{line}\nended with status {process.returncode}:\n{printed}")
        return Finished(output.decode(), seconds, max(sizes) / 1e9)

    def _portable(self, argument: str) -> str:
        """Without this machine's paths."""
        path = Path(argument)
        if path.is_relative_to(self.work):
            return Path("WORK", *path.relative_to(self.work).parts[1:]).as_posix()
        if self.data and path.is_relative_to(self.data):
            return Path("DATA", path.relative_to(self.data)).as_posix()
        return argument


def read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]


def as_text(lines: Iterable[str]) -> str:
    return "".join(line + "\n" for line in lines)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)
    return path


def read_pairs(corpus: Path, split: str, pair: str) -> list[tuple[str, ...]]:
    sides = (read_lines(corpus / f"{split}.{pair}.{language}") for language in pair.split("-"))
    return list(zip(*sides, strict=True))


def write_pairs(corpus: Path, split: str, pair: str, rows: Sequence[tuple[str, ...]]) -> None:
    for side, language in enumerate(pair.split("-")):
        write_lines(corpus / f"{split}.{pair}.{language}", (row[side] for row in rows))


def _fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


@contextmanager
def _watched_memory(pid: int) -> Iterator[list[int]]:
    """Yields a list that gains the bytes of that process and its descendants, five times a second."""
    sizes, over = [0], threading.Event()

    def watch() -> None:
        while not over.wait(0.2):
            with suppress(psutil.Error):  # one of them has just ended
                first = psutil.Process(pid)
                sizes.append(sum(one.memory_info().rss for one in [first, *first.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        over.set()
