"""Reads the format, the languages and the layout from a file that holds both sides."""

import re
from collections.abc import Sequence
from itertools import islice

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.columns import fits_script
from fairseq_cmpt.corpus.guessing.headers import table_languages, table_layouts
from fairseq_cmpt.corpus.guessing.names import File
from fairseq_cmpt.corpus.source import Source
from fairseq_cmpt.formats.catalogues import language_meant
from fairseq_cmpt.formats.endings import CATALOGUES
from fairseq_cmpt.formats.lines import encoding_of
from fairseq_cmpt.formats.pairs import SIDES, read_messages, reader_keys
from fairseq_cmpt.formats.rows import FileLayout, Languages, NoPairs, Notes, labels_for
from fairseq_cmpt.formats.tables import TABLES
from fairseq_cmpt.formats.xml_units import UNIT_FORMATS, root_of
from fairseq_cmpt.text.languages import as_code, identify, is_known_language, split_codes

_XML_ROOTS = {"martif": ".tbx", "tbx": ".tbx", "tmx": ".tmx", "dataset": ".xml", "TS": ".ts", "xliff": ".xliff"}
_UNITS_FOR_LANGUAGES = 1000  # how many units of a TMX file are read to find its languages
_USUAL_SOURCE = "en"  # as gettext and Qt expect


def languages_in(file: File, options: ReadOptions) -> list[str]:
    """Returns the languages that the file itself names, with the source first."""
    ending = _format_of(file)
    if ending in TABLES:
        return table_languages(file.path, options)
    if ending in UNIT_FORMATS:
        limit = _UNITS_FOR_LANGUAGES if ending == ".tmx" else None
        units = islice(UNIT_FORMATS[ending].units(file.path, Notes()), limit)
        return list(dict.fromkeys(label for _, versions in units for label in versions if label))
    (source, target), (sources, _) = _catalogue_sides(file, ending)
    if not source and target and not fits_script(sources, _USUAL_SOURCE):
        raise Ambiguous(
            f"{file.path} names no source language, and it is not English; pass both, like --pair zh-{target}"
        )
    if (source or _USUAL_SOURCE) == target:
        raise NoPairs(f"{file.path} has {target} on both sides; name a catalogue of another language")
    return [source or _USUAL_SOURCE, target] if target else []


def sources_in(file: File, pair: Languages, options: ReadOptions) -> list[Source]:
    """Returns a source for each table of a workbook, or one for any other file."""
    ending = _format_of(file)
    if ending in TABLES:
        layouts = table_layouts(file.path, pair, options) or [(ending, FileLayout())]
    else:
        layouts = [(ending, FileLayout(_catalogue_order(file, ending, pair) if ending in CATALOGUES else pair))]
    source = source_of([file], pair, options if "encoding" in reader_keys(ending) else ReadOptions())
    return [source._replace(ending=ending, layout=layout) for ending, layout in layouts]


def source_of(files: Sequence[File], languages: Languages, options: ReadOptions) -> Source:
    """Returns the source for these files. It is synthetic if their name has that word, or their folder is so named."""
    first, paths = files[0], tuple(file.path for file in files)
    words = [first.path.absolute().parent.name.lower(), *re.findall("[a-z]+", first.path.name.lower())]
    encodings = tuple(encoding_of(path, options.encoding) for path in paths)
    return Source(paths, first.split, languages, first.ending, encodings, is_synthetic="synthetic" in words)


def _format_of(file: File) -> str:
    if file.ending != ".xml":
        return file.ending
    if (root := root_of(file.path)) not in _XML_ROOTS:
        raise NoPairs(f"{file.path} is XML that starts with <{root}>, and not TMX, XLIFF or WMT's; export it as TMX")
    return _XML_ROOTS[root]


def _catalogue_sides(file: File, ending: str) -> tuple[list[str | None], list[tuple[str, ...]]]:
    """The languages of the source and the target, where the catalogue gives them, and the text of each."""
    messages = read_messages(file.path, ending)
    labels, texts = list(map(_label, messages.languages)), list(zip(*(row for _, row in messages.rows), strict=True))
    name, *others = split_codes(file.path.name.lower().removesuffix(".gz").rpartition(".")[0], "[-_.]")
    if not labels[1] and not others and len(identify(name).base) == 2 and is_known_language(name):
        labels[1] = name  # as in po/zh_CN.po
    return [label and language_meant(label, side) for label, side in zip(labels, texts, strict=True)], texts


def _catalogue_order(file: File, ending: str, pair: Languages) -> tuple[str, ...]:
    labels, texts = _catalogue_sides(file, ending)
    orders = [
        order
        for order in (pair, pair[::-1])
        if all(not label or labels_for(language, [label]) for language, label in zip(order, labels, strict=True))
    ]
    if not orders:
        stated = "-".join(label or _USUAL_SOURCE for label in labels)
        raise NoPairs(f"{file.path} says that it is {stated}, not {'-'.join(pair)}; use that in the name or in --pair")
    best = max(orders, key=lambda order: (sum(map(fits_script, texts, order)), identify(order[0]).base == "en"))
    return SIDES if best == pair else SIDES[::-1]


def _label(written: str | None) -> str | None:
    """Returns a catalogue's language as a code. It takes `sr@latin` and `zh_CN.UTF-8`, but not LANGUAGE or C."""
    label = as_code(written or "").replace("@latin", "_latn").replace("@cyrillic", "_cyrl")
    label = re.sub(r"\.[\w]*", "", label).replace("@", "_")
    return label if re.fullmatch("[a-z]{2,3}(_[a-z0-9]+)*", label) else None
