"""Compiles the kernels for this processor, and keeps the result in the user's cache. It needs no torch."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

OFF_VARIABLE = "CMPT_NO_KERNELS"
_SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
_COMPILER = ("gcc", "-march=native", "-mprefer-vector-width=512", "-O3", "-fopenmp")
_LIBERTIES = ("-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing")
_TYPES = {"l": ctypes.c_long, "p": ctypes.c_void_p, "f": ctypes.c_float}


class NoKernels(Exception):
    pass


def declare(kernels: ctypes.CDLL, signatures: dict[str, str]) -> ctypes.CDLL:
    """A signature has a letter for each argument: a long, a pointer or a float."""
    for name, signature in signatures.items():
        getattr(kernels, name).argtypes = [_TYPES[letter] for letter in signature.replace(" ", "")]
    return kernels


def load_kernels() -> ctypes.CDLL:
    """Raises `NoKernels`, with the cause."""
    if os.environ.get(OFF_VARIABLE, "") not in ("", "0"):
        raise NoKernels(f"{OFF_VARIABLE} is set")
    try:
        return _load()
    except OSError as error:
        raise NoKernels("there is no gcc" if error.filename == "gcc" else str(error)) from None
    except subprocess.CalledProcessError as error:
        causes = [line for line in error.stderr.decode(errors="replace").splitlines() if "error" in line]
        raise NoKernels(f"gcc failed: {next(iter(causes), error.returncode)}") from None


def _load() -> ctypes.CDLL:
    # The compiler's macros name it and the processor, so machines that share a home folder get a build each.
    macros = subprocess.run([*_COMPILER, "-dM", "-E", "-x", "c", os.devnull], capture_output=True, check=True).stdout
    flags = " ".join([*_COMPILER, *_LIBERTIES]).encode()
    digest = hashlib.sha256(b"".join([macros, flags, *(source.read_bytes() for source in _SOURCES)])).hexdigest()
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fairseq_cmpt")  # noqa: PTH111
    kept = folder / f"kernels-{digest[:16]}.so"
    try:
        if not kept.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _compile(Path(scratch)).replace(kept)
        return ctypes.CDLL(str(kept))
    except OSError:  # a read-only home must not change a run's arithmetic
        with tempfile.TemporaryDirectory() as scratch:
            return ctypes.CDLL(str(_compile(Path(scratch))))


def _compile(folder: Path) -> Path:
    sources, built = [source for source in _SOURCES if source.suffix == ".c"], folder / "kernels.so"
    command = [*_COMPILER, *_LIBERTIES, "-shared", "-fPIC", *sources, "-lm", "-o", built]
    subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return built
