"""The manifest: a corpus's texts in YAML, for a user to read, edit and pass back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from fairseq_cmpt.corpus.source import CONLLU, DOCUMENT, Source
from fairseq_cmpt.formats.endings import PROSE, ending_of
from fairseq_cmpt.formats.lines import read_text
from fairseq_cmpt.formats.pairs import PAIR_FORMATS, SIDE_FORMATS, reader_keys
from fairseq_cmpt.formats.rows import FileLayout
from fairseq_cmpt.formats.tables import SEPARATORS
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language

MANIFEST_FILE = "manifest.yaml"

_MAX_CHARACTERS = 10_000_000
_KEYS = {
    "path": "a file, or a list of one for each language; a relative path starts at the manifest's folder",
    "split": "train, valid, test or dictionary",
    "languages": "one code, or the two of a pair",
    "format": "the usual ending of its format, such as txt, csv, xlsx, po or tmx; or document, for running text",
    "encoding": "such as utf-8 or gb18030, or a list of one for each file",
    "synthetic": "true if a model wrote it, so that it is never scored on",
    "sheet": "the title of a workbook's sheet",
    "separator": 'between cells: "\\t", ",", ";", "|" or "|||"',
    "quotes": "syntax if quotation marks enclose cells, or text if they belong to the sentences",
    "header_rows": "the number of lines above the first pair",
    "width": "the most cells that a row may have",
    "columns": "where each language is: a heading or a number from 1; source or target in a catalogue; a code in TMX",
    "language_columns": "the two columns in which each row names its own languages",
}
_CHOICES = {
    "split": ("train", "valid", "test", "dictionary"),
    "synthetic": ("true", "false"),
    "separator": SEPARATORS,
    "quotes": ("syntax", "text"),
}
# The allowed lengths.
_LISTS = {"path": (1, 2), "languages": (1, 2), "encoding": (1, 2), "columns": (2,), "language_columns": (2,)}
_NUMBERS = ("header_rows", "width")
_INTRODUCTION = """\
# How each file of the corpus was read. To change that, edit a copy, and give it to cmpt prepare or cmpt train
# as the corpus. Nothing is guessed about the files that it lists. An entry needs the first three of these keys:
#
"""


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and path.is_file()


def write_manifest(sources: Sequence[Source], path: Path) -> None:
    keys = "".join(f"#   {key:<18}{meaning}\n" for key, meaning in _KEYS.items())
    style: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "default_flow_style": None, "width": 1000}
    entries = "\n".join(yaml.safe_dump([_entry(source)], **style) for source in sources)
    path.write_text(f"{_INTRODUCTION}{keys}\nfiles:\n{entries}", encoding="utf-8", newline="\n")


def read_manifest(path: Path) -> list[Source]:
    """Reads a manifest. YAML nodes give line numbers, and keep values as text, so Norwegian's `no` stays a code."""
    try:
        root = yaml.compose(read_text(path, "utf-8", _MAX_CHARACTERS), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        problem = getattr(error, "problem", "a character that is not allowed")
        raise UserError(f"{path}, line {line}: not valid YAML ({problem}); check its indents and quotes") from None
    files = _fields(root, ["files"], path).get("files")
    if not isinstance(files, yaml.SequenceNode) or not files.value:
        raise UserError(f"{path} lists no files; write `files:`, and start each entry below it with `- path:`")
    return [_source(entry, path) for entry in files.value]


def _entry(source: Source) -> dict[str, Any]:
    paths = [str(path.absolute()) for path in source.paths]
    entry = {
        "path": paths if len(paths) > 1 else paths[0],
        "split": source.split,
        "languages": list(source.languages),
        "format": source.ending[1:],
        "encoding": list(source.encodings) if len(set(source.encodings)) > 1 else source.encodings[0],
        "synthetic": source.is_synthetic,
    }
    if source.holds_both and "encoding" not in reader_keys(source.ending):
        entry["encoding"] = ""
    entry |= {key: list(value) if key in _LISTS else value for key, value in source.layout._asdict().items()}
    return {key: entry[key] for key in _KEYS if entry[key] or (key == "header_rows" and source.layout.separator)}


def _source(node: yaml.Node, manifest: Path) -> Source:
    entry = {key: _value(key, value, manifest) for key, value in _fields(node, list(_KEYS), manifest).items()}
    try:
        if missing := [key for key in ("path", "split", "languages") if key not in entry]:
            raise UserError(f"this entry has no {missing[0]}; add {missing[0]}: {_KEYS[missing[0]]}")
        paths = tuple(manifest.parent / Path(name).expanduser() for name in entry["path"])
        languages = tuple(map(parse_language, entry["languages"]))
        if len(set(languages)) < max(len(paths), len(languages)):
            raise UserError("a pair needs two different languages; list both, like [bo, zh]")
        if absent := [path for path in paths if not path.is_file()]:
            raise UserError(f"{absent[0]} is no file; mend the path, or remove the entry")
        layout = FileLayout(**{key: entry[key] for key in FileLayout._fields if key in entry})
        ending = "." + entry["format"].lower().lstrip(".") if "format" in entry else ending_of(paths[0].name)
        side_formats = (*SIDE_FORMATS, DOCUMENT, CONLLU) if len(paths) == 1 else (*SIDE_FORMATS, DOCUMENT)
        formats = PAIR_FORMATS if len(paths) < len(languages) else side_formats
        if "format" not in entry and ending not in (*formats, *PAIR_FORMATS):
            ending = DOCUMENT if ending in PROSE else ".txt"  # as in train.zh
        if ending not in formats:
            raise UserError(f"give its format as one of {' '.join(formats).replace('.', '')}, or mend its languages")
        used = reader_keys(ending) if formats == PAIR_FORMATS else ("encoding",)
        if unused := [key for key in ("encoding", *FileLayout._fields) if key in entry and key not in used]:
            raise UserError(f"{unused[0]} does not apply to this kind of file; remove it, or give the right format")
        if len(entry.get("encoding", ())) > len(paths):
            raise UserError("this entry has more encodings than files; give one")
        if layout.separator == "|||" and layout.quotes == "syntax":
            raise UserError("cells between ||| are never quoted; write quotes: text")
    except UserError as error:
        raise UserError(f"{_place(node, manifest)}: {error}") from None
    encodings = (entry.get("encoding", ("utf-8",)) * 2)[: len(paths)]
    return Source(paths, entry["split"], languages, ending, encodings, layout, entry.get("synthetic") == "true")


def _fields(node: yaml.Node | None, known: list[str], manifest: Path) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise UserError(f"{_place(node, manifest)}: this is no part of a manifest; write `{known[0]}:` here")
    fields: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if key.value not in known or key.value in fields:
            fault = "repeated" if key.value in known else "unknown"
            raise UserError(f"{_place(key, manifest)}: {fault} key {key.value!r:.40}; the keys are {', '.join(known)}")
        fields[key.value] = value
    return fields


def _value(key: str, node: yaml.Node, manifest: Path) -> Any:
    items = tuple(item.value for item in (node.value if isinstance(node, yaml.SequenceNode) else [node]))
    if len(items) in _LISTS.get(key, (1,)) and all(item and isinstance(item, str) for item in items):
        if key in _LISTS and (key != "columns" or items[0] != items[1]):
            return items
        if key in _CHOICES and items[0].lower() in _CHOICES[key]:
            return items[0].lower()
        if key in _NUMBERS and items[0].isdecimal():
            return int(items[0])
        if key not in (*_LISTS, *_CHOICES, *_NUMBERS):
            return items[0]
    raise UserError(f"{_place(node, manifest)}: cannot use this {key}; give {_KEYS[key]}")


def _place(node: yaml.Node | None, manifest: Path) -> str:
    return f"{manifest}, line {node.start_mark.line + 1 if node else 1}"
