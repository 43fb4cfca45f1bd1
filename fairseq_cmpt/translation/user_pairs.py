"""Reads the user's glossary and memory, from any file that holds pairs."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import same_language
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.glossary import Glossary, Memory
from fairseq_cmpt.translation.translator import Translator

logger = logging.getLogger(__name__)

Pairs = Mapping[str, str] | str | os.PathLike[str] | None  # by source text, or a file of them


def handling_with(
    translator: Translator,
    to: str,
    source: str | None = None,
    raw: bool = False,
    glossary: Pairs = None,
    memory: Pairs = None,
    encoding: str = "utf-8",
    via: str | None = None,
) -> Handling:
    """Without `source`, every language of a file but `to` is one."""
    to, (language, _) = translator.target_language(to, raw), translator.source_language(source)
    via = via and translator.target_language(via, raw)

    def read(pairs: Pairs) -> Mapping[str, str]:
        return _read(Path(pairs), language, to, encoding) if isinstance(pairs, str | os.PathLike) else pairs or {}

    return Handling(source, raw, glossary=Glossary(read(glossary)), memory=Memory(read(memory)), via=via)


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
    from fairseq_cmpt.corpus.sources import sources_into  # slow to import, and most translating does not need it

    for text in sources_into(path, source, to, encoding):
        for first, second in ((0, 1), (1, 0)) if len(text.languages) == 2 else ():
            is_wanted = not source or same_language(text.languages[first], source)
            if is_wanted and same_language(text.languages[second], to):
                yield from ((line, row[first], row[second]) for line, row in text.rows() if all(row))
                break
