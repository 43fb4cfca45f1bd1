"""Reads the user's glossary and memory, from any file that holds pairs."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import same_language
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.glossary import Glossary
from fairseq_cmpt.translation.memory import Memory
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
    review_below: float | None = None,
    review_share: float | None = None,
) -> Handling:
    """Without `source`, every language of a file but `to` is one."""
    to, (language, _) = translator.target_language(to, raw), translator.source_language(source)
    via = via and translator.target_language(via, raw)
    if review_below is not None and review_share is not None:
        raise UserError("choose one of --review-below and --review-share")
    if not (0 <= (review_below or 0) <= 100 and (review_share is None or 0 < review_share <= 1)):
        raise UserError("--review-below is a chrF from 0 to 100, and --review-share a share like 0.2 or 20%")
    if review_below is not None and (raw or not translator.has_estimate(to)):
        cause = "--raw gives no estimate" if raw else f"this model has no estimate of its chrF into {to}"
        raise UserError(f"{cause}; use --review-share in place of --review-below")

    def read(pairs: Pairs) -> Mapping[str, str]:
        return _read(Path(pairs), language, to, encoding) if isinstance(pairs, str | os.PathLike) else pairs or {}

    handling = Handling(source, raw, glossary=Glossary(read(glossary)), memory=Memory(read(memory), to), via=via)
    return replace(handling, review_below=review_below, review_share=review_share)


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
    # These are slow to import, and most translating does not need them.
    from fairseq_cmpt.corpus.guessing import ReadOptions
    from fairseq_cmpt.corpus.review_lists import review_lists
    from fairseq_cmpt.corpus.sources import sources_into

    options = ReadOptions(encoding)
    lists = list(review_lists(path, options))
    for row in (row for table in lists for row in table.rows if row.is_reviewed is not False):
        if row.may_be_in(1, to) and (not source or row.may_be_in(0, source)):
            yield row.line, row.source, row.translation
    for text in () if lists else sources_into(path, source, to, options):
        for first, second in ((0, 1), (1, 0)) if len(text.languages) == 2 else ():
            is_wanted = not source or same_language(text.languages[first], source)
            if is_wanted and same_language(text.languages[second], to):
                yield from ((line, row[first], row[second]) for line, row in text.rows() if all(row))
                break
