"""Finds the texts of a corpus: those that its manifests list, and those guessed from its other files."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.guessing.contents import languages_in, sources_in
from fairseq_cmpt.corpus.guessing.corpus import guess_sources
from fairseq_cmpt.corpus.guessing.names import language_of, parse_name
from fairseq_cmpt.corpus.manifest import is_manifest, read_manifest
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.formats.endings import ending_of
from fairseq_cmpt.formats.pairs import PAIR_FORMATS
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.text.languages import Direction, identify

__all__ = ["ReadOptions", "Source", "find_sources", "sources_into"]

_UNNAMED = "src"  # a language of which nothing is known


def find_sources(corpora: Sequence[Path], options: ReadOptions, directions: Sequence[Direction] = ()) -> list[Source]:
    """Returns a corpus's sources. `directions` choose among a multilingual text's languages, and spell their codes."""
    manifests = list(filter(is_manifest, dict.fromkeys(corpora)))
    listed = [source for manifest in manifests for source in read_manifest(manifest)]
    if not all(map(is_manifest, corpora)):
        return listed + guess_sources(corpora, options, directions, listed)
    if manifests and options != ReadOptions():
        warn_once(f"--encoding, --pair, --columns and --quotes change nothing that {manifests[0]} lists; edit it")
    return listed


def sources_into(path: Path, source: str | None, to: str, options: ReadOptions) -> list[Source]:
    """Returns the sources of a glossary, a memory or a dictionary.

    Naming `approved.en` also reads `approved.zh` beside it.
    """
    if is_manifest(path):
        return read_manifest(path)
    file = parse_name(path, {to})
    beside = [parse_name(other, {to}) for other in sorted(path.parent.iterdir())] if file.side else []
    sides = [one.path for one in beside if one.text == file.text and one.side and language_of(one.side, {to})]
    if path.is_dir() or len(sides) > 1:
        return find_sources([path] if path.is_dir() else sides, options)
    file = file._replace(ending=ending_of(path.name))
    if file.ending not in PAIR_FORMATS:
        raise UserError(f"{path}: cannot tell its format; end its name in one of {', '.join(PAIR_FORMATS)}")
    named = languages_in(file, options) or list(file.pair or ())
    others = [label for label in named if identify(label).base != identify(to).base]
    if len(others) == len(named) > 1:
        raise UserError(f"{path} is in {' and '.join(named[:5])}, and not in {to}; name another file")
    languages = [source] if source else others or [_UNNAMED]
    return [text for language in languages for text in sources_in(file, (language, to), options)]
