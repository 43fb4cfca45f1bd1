"""Reads the user's glossary and memory, from any file that holds pairs."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import identify, same_language
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.memory import Memory
from fairseq_cmpt.translation.results import Handling
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

Pairs = Mapping[str, str] | str | os.PathLike[str] | None  # by source text, or a file of them

_UNNAMED = "src"  # a language of which nothing is known


def handling_with(
    translator: Translator,
    to: str,
    source: str | None = None,
    raw: bool = False,
    glossary: Pairs = None,
    memory: Pairs = None,
    encoding: str = "utf-8",
) -> Handling:
    """Without `source`, every language of a file but `to` is one."""
    to, (language, _) = translator.target_language(to, raw), translator.source_language(source)

    def read(pairs: Pairs) -> Mapping[str, str]:
        return _read(Path(pairs), language, to, encoding) if isinstance(pairs, str | os.PathLike) else pairs or {}

    return Handling(source, raw, glossary=Glossary(read(glossary)), memory=Memory(read(memory)))


def _read(path: Path, source: str | None, to: str, encoding: str) -> dict[str, str]:
    if not path.exists():
        raise UserError(f"{path} does not exist; name a table, a termbase or a translation memory")
    pairs: dict[str, str] = {}
    differing = []
    for line, text, translation in _rows(path, source, to, encoding):
        if pairs.get(text, translation) != translation:
            differing.append(line)
        pairs[text] = translation
    if not pairs:
        raise UserError(f"{path} holds no translations into {to}; put a source and its translation on each row")
    if differing:
        more = f", as it does {len(differing) - 1:,} more times" * (len(differing) > 1)
        logger.warning(
            "%s, line %d: an earlier row translates this otherwise; the later wins%s", path, differing[0], more
        )
    return pairs


def _rows(path: Path, source: str | None, to: str, encoding: str) -> Iterator[tuple[int, str, str]]:
    # These take a while to import, and most translating needs none of them.
    from fairseq_cmpt.corpus.formats import FORMATS, ReadOptions, ending_of, read_pairs
    from fairseq_cmpt.corpus.names import parse_name
    from fairseq_cmpt.corpus.sources import find_sources

    options, name = ReadOptions(encoding), parse_name(path, {to})
    sides = [] if path.is_dir() or not name.side else _sides(path, to)
    if path.is_dir() or len(sides) > 1:
        for text in find_sources(sides or [path], options):
            for first, second in ((0, 1), (1, 0)) if len(text.languages) == 2 else ():
                if same_language(text.languages[second], to) and _is_wanted(text.languages[first], source):
                    yield from ((line, row[first], row[second]) for line, row in text.rows() if all(row))
        return
    format = FORMATS.get(ending_of(path.name))
    named = (format.languages(path, options) if format else []) or list(name.pair or ())
    others = [label for label in named if identify(label).base != identify(to).base]
    if len(others) == len(named) > 1:
        raise UserError(f"{path} is in {' and '.join(named[:5])}, and not in {to}; name another file")
    for language in [source] if source else others or [_UNNAMED]:
        yield from read_pairs(path, (language, to), options)


def _sides(path: Path, to: str) -> list[Path]:
    """The files of one language each that belong with this one, as `approved.zh` does with `approved.en`."""
    from fairseq_cmpt.corpus.names import language_of, parse_name

    own, names = parse_name(path, {to}), (parse_name(other, {to}) for other in sorted(path.parent.iterdir()))
    alike = (name for name in names if (name.stem, name.ending, name.pair) == (own.stem, own.ending, own.pair))
    return [name.path for name in alike if name.side and language_of(name.side, {to})]


def _is_wanted(language: str, source: str | None) -> bool:
    return not source or same_language(language, source)
