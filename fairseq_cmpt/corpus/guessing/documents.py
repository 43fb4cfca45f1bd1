"""Finds documents that translate each other, by names like `bo/a.docx` and `zh/a.docx`, or `a.bo.md` and `a.zh.md`."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from statistics import median

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.names import (
    EBIBLE,
    ROLES,
    is_hidden,
    language_of,
    pair_in,
    parse_name,
    split_of_word,
    splits_in,
    take_side,
)
from fairseq_cmpt.corpus.source import DOCUMENT, Source
from fairseq_cmpt.formats.endings import MAX_BYTES, PROSE, ending_of, refuse_unsupported
from fairseq_cmpt.formats.lines import encoding_of, read_lines
from fairseq_cmpt.formats.rows import Languages
from fairseq_cmpt.support.errors import UserError, warn_once
from fairseq_cmpt.support.ownership import RECORD_FILE
from fairseq_cmpt.text.languages import Direction, find_language, one_way, shortest_code
from fairseq_cmpt.text.splitting import split_sentences

_NOTES = re.compile(r"readme|licen[cs]e|changelog|contributing")


def documents_of(
    first: Path, second: Path, pair: Direction, encoding: str, on_other_file: Callable[[Path], None] | None = None
) -> list[Source]:
    """Returns the source of two documents, or those of two folders. One with no namesake has a source of its own."""
    for path in (first, second):
        if not path.exists():
            raise UserError(f"{path} does not exist; name a document, or a folder of them")
        if path.is_file():
            refuse_unsupported(str(path), ending_of(path.name))
    if first.is_dir() != second.is_dir() or (first.is_file() and first.samefile(second)):
        raise UserError(f"{first} and {second} are not two documents or two folders; name a text and its translation")
    if not first.is_dir():
        return [_source((first, second), pair, encoding)]
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    for folder, language in zip((first, second), pair, strict=True):
        for path in _files(folder):
            name, own = _name(path.relative_to(folder), pair, language)
            if first.samefile(second) and not own:  # one folder holds both sides
                continue
            if ending_of(path.name) in PROSE or (own and path.name.endswith(own)):
                _add(found[name], language, path)
            elif on_other_file:
                on_other_file(path)
    if all(len(sides) < 2 for sides in found.values()):
        raise UserError(f"{first} and {second} share no document; give each translation the name of its original")
    return [_source(list(sides.values()), tuple(sides), encoding) for sides in found.values()]


def guess_documents(
    corpora: Sequence[Path], directions: Sequence[Direction], options: ReadOptions, listed: Sequence[Source]
) -> list[Source]:
    """Returns a corpus's translated documents, and as monolingual text, the others in their languages."""
    wanted, encoding = directions or ([options.pair] if options.pair else []), options.encoding
    named = {code for pair in wanted for code in pair}
    taken = {path.resolve() for source in listed for path in source.paths}
    found: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)  # by the folder that holds all languages
    for path, folder in (one for corpus in corpora for one in _candidates(corpus, named)):
        of_folder = _language_of(folder, named) if folder else None
        name, own = _name(path.relative_to(folder or path.parent), named, of_folder)
        if (language := of_folder or own) and _is_prose(path, name, bool(folder)) and path.resolve() not in taken:
            _add(found[(folder or path).parent, name], find_language(language, named) or shortest_code(language), path)

    sources = []
    for (parent, _), sides in found.items():
        is_a_part = parent.parent in corpora or (parent in corpora and len(corpora) > 1)
        split = split_of_word(parent.name.lower()) if is_a_part else None
        for pair in one_way(list(wanted)) or combinations(sorted(sides), 2):
            paths = [sides[language] for language in pair if language in sides]
            if len(paths) == 2 and not _are_lines(paths, encoding):
                sources.append(_source(paths, pair, encoding, split or "train"))
    languages = {language for source in sources for language in source.languages}
    paired = {path for source in sources for path in source.paths}
    for (parent, _), sides in found.items():
        for language, path in sides.items():
            is_plain = path.parent == parent and ending_of(path.name) == ".txt"  # the rules for lines will take it
            if language in languages and path not in paired and not is_plain:
                sources.append(_source([path], (language,), encoding))
    if options.pair and not (sources or listed) and len(corpora) == 2 and all(map(_is_mostly_word_files, corpora)):
        sources = documents_of(corpora[0], corpora[1], options.pair, encoding)  # as `cmpt align` would take them
    for source in sources:
        if not source.needs_aligning:
            warn_once(f"{source.paths[0]} has no translation of the same name, so it is read as monolingual text")
    return sources


def _is_mostly_word_files(corpus: Path) -> bool:
    """True for documents that can be neither lines of a corpus nor notes about one."""
    endings = [ending_of(path.name) for path in (_files(corpus) if corpus.is_dir() else [corpus])]
    return sum(ending in PROSE - {".txt", ".md"} for ending in endings) > len(endings) / 2


def _candidates(corpus: Path, named: Collection[str], depth: int = 2) -> Iterator[tuple[Path, Path | None]]:
    """Yields a corpus's files, each with the folder above it that is named for a language, if there is one."""
    if corpus.is_file():
        yield corpus, None
    elif corpus.is_dir() and not (corpus / RECORD_FILE).exists():
        inner = [path for path in sorted(corpus.iterdir()) if not is_hidden(path.name)]
        languages = [path for path in inner if path.is_dir() and _language_of(path, named)]
        if _language_of(corpus, named) and len(languages) < 2 and not _holds_both_sides(inner, named):
            yield from ((path, corpus) for path in _files(corpus))
            return
        for path in inner:
            if path.is_file() or (depth and (path in languages or split_of_word(path.name.lower()))):
                yield from _candidates(path, named, depth - 1)


def _language_of(folder: Path, named: Collection[str]) -> str | None:
    code = folder.name.lower().replace("-", "_")
    if pair_in(folder.name, named) or not (language := language_of(code, named)):
        return None
    return take_side(code, None, named)[1] or language  # `bo_docs` is no variety of `bo`


def _holds_both_sides(paths: Sequence[Path], named: Collection[str]) -> bool:
    """True for a folder like `tibetan/` that holds `a.bo.docx` and `a.zh.docx`, and so is no side."""
    names = {_name(Path(path.name), named, None) for path in paths if ending_of(path.name) in PROSE}
    return max(Counter(name for name, language in names if language).values(), default=0) > 1


def _files(folder: Path) -> Iterator[Path]:
    """Yields the files at any depth, but for hidden ones."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(map(is_hidden, path.relative_to(folder).parts)):
            yield path


def _name(path: Path, named: Collection[str], language: str | None) -> tuple[str, str | None]:
    """Returns a path without its ending and its language, and that language. It must be `language`, if given."""
    file = Path(re.sub(r"(?i)\.gz$", "", path.name))
    base = file.stem if file.suffix.lower() in PROSE else file.name
    rest, own = take_side(base, None, named)
    if own in ROLES or (language and not (own and find_language(own, [language]))):
        rest, own = base, None
    return unicodedata.normalize("NFC", str(path.parent / rest)).casefold(), own


def _is_prose(path: Path, name: str, is_in_a_side: bool) -> bool:
    """False for a README, and for a plain file whose name says that it holds a sentence on each line."""
    if ending_of(path.name) not in PROSE or _NOTES.fullmatch(name):
        return False
    if ending_of(path.name) != ".txt":
        return True
    file = parse_name(path)
    return not (file.pair or file.stem == EBIBLE or (split_of_word(name) if is_in_a_side else splits_in(name)))


def _add(sides: dict[str, Path], language: str, path: Path) -> None:
    if sides.setdefault(language, path) != path:
        raise Ambiguous(f"{sides[language]} and {path} name the same text; remove one")


def _are_lines(paths: Sequence[Path], encoding: str) -> bool:
    """True for plain files side by side that have as many lines, with about a sentence on each, or are huge."""
    if paths[0].parent != paths[1].parent or any(ending_of(path.name) != ".txt" for path in paths):
        return False
    if max(path.stat().st_size for path in paths) > MAX_BYTES / 4:
        return True
    sides = ["\n".join(read_lines(path, encoding_of(path, encoding))).rstrip().split("\n") for path in paths]
    sentences = (median(len(split_sentences(line)) for line in [*filter(None, side)][:200] or [""]) for side in sides)
    return len(sides[0]) == len(sides[1]) and min(sentences) <= 2


def _source(paths: Sequence[Path], languages: Languages, encoding: str, split: str = "train") -> Source:
    return Source(tuple(paths), split, languages, DOCUMENT, tuple(encoding_of(path, encoding) for path in paths))
