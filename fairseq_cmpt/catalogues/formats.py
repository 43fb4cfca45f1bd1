"""From a file's ending to its kind of catalogue."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from fairseq_cmpt.catalogues.base import Catalogue
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.lines import name_of, open_bytes

MAX_BYTES = 64_000_000  # after unpacking; a catalogue is held in memory


def _on_demand(kind: str) -> Callable[[bytes, str], Catalogue]:
    """Translating plain lines should not wait for the formats' libraries."""
    return lambda content, name: resolve_name(f"fairseq_cmpt.catalogues.{kind}")(content, name)


# Each takes the file's bytes and its name, and finds its encoding in the file.
CATALOGUES = {
    **dict.fromkeys([".po", ".pot"], _on_demand("po:PoCatalogue")),
    ".ts": _on_demand("qt:QtCatalogue"),
    **dict.fromkeys([".xlf", ".xliff", ".sdlxliff", ".mqxliff"], _on_demand("xliff:XliffCatalogue")),
}


def ending_of(name: str) -> str:
    """In small letters, and without `.gz`. A name may be nothing but its ending."""
    return Path("_" + Path(name).name.lower().removesuffix(".gz")).suffix


def read_catalogue(path: Path) -> Catalogue:
    """Opens a file that has one of the endings of `CATALOGUES`, and may be gzipped."""
    return CATALOGUES[ending_of(path.name)](read_whole(path), str(path))


def read_whole(path: Path) -> bytes:
    """Refuses a file of over `MAX_BYTES`, without unpacking the rest of it."""
    try:
        with open_bytes(path) as stream:
            content = stream.read(MAX_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file ({error}); copy it again, or drop the .gz") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{name_of(path)} holds over {MAX_BYTES // 10**6} MB; split it into smaller files")
    return content
