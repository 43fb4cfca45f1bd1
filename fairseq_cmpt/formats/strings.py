"""An app's strings in JSON or YAML. String values are translated, and keys, order, comments and layout stay."""

import json
import re
from collections.abc import Iterator
from functools import partial

import yaml

from fairseq_cmpt.formats.documents import InputFile
from fairseq_cmpt.formats.splicing import Place, Spliced
from fairseq_cmpt.support.errors import UserError

_JSON_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?')
_STRING = "tag:yaml.org,2002:str"
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # a value's anchor and tag
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# YAML 1.1 and 1.2 differ on numbers and on y and n, so only other words go without quotes.
_PLAIN = re.compile(r"(?![yYnN]$)[^\W\d_](?:(?!: | #)[^\t\n])*(?<![: ])")


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml's parser, which is quick and accepts tabs. Its own composer would crash on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)


class Json(Spliced):
    holds_messages = True

    def __init__(self, file: InputFile) -> None:
        text, quoted = file.text(), partial(json.dumps, ensure_ascii=False)
        try:
            json.loads(text, parse_int=str)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", 1), getattr(error, "msg", "nested too deeply")
            raise UserError(
                f"{file.name}, line {line}: not valid JSON ({cause}); mend it, or export it again"
            ) from None
        values = (found for found in _JSON_STRING.finditer(text) if not found[2])
        super().__init__(file, text, (Place(*found.span(), [json.loads(found[0])], quoted) for found in values))


class Yaml(Spliced):
    holds_messages = True

    def __init__(self, file: InputFile) -> None:
        text = file.text()
        super().__init__(file, text, (place for _, place in yaml_strings(text, file.name)))


def yaml_strings(text: str, name: str) -> Iterator[tuple[str, Place]]:
    """Yields each string value once, with its key."""
    try:
        waiting = [("", root, False) for root in yaml.compose_all(text, _Loader)]
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        cause = cause or "it has a control character, or is nested too deeply"
        raise UserError(f"{name}, line {mark.line + 1 if mark else 1}: not valid YAML ({cause}); mend it") from None
    seen = set()  # an alias is the same node again
    while waiting:
        key, node, is_in_flow = waiting.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, yaml.MappingNode):
            waiting += (
                (inner.value if inner.tag == _STRING else "", value, node.flow_style) for inner, value in node.value
            )
        elif isinstance(node, yaml.SequenceNode):
            waiting += ((key, item, node.flow_style) for item in node.value)
        elif node.tag == _STRING and node.value.strip():
            yield key, _yaml_place(text, node, is_in_flow)


def _yaml_place(text: str, node: yaml.ScalarNode, is_in_flow: bool) -> Place:
    written = _PROPERTIES.sub("", text[node.start_mark.index : node.end_mark.index], count=1)
    if node.style not in ("|", ">"):
        write = partial(_in_line, node.style, is_in_flow)
        return Place(node.end_mark.index - len(written), node.end_mark.index, [node.value], write)
    body = re.sub("^[^\r\n]*", "", written)
    start, line_start = (
        node.end_mark.index - len(body.lstrip()),
        min(re.findall(r"(?:\r\n?|\n) *(?=[^ \r\n])", body), key=len),
    )
    return Place(start, start + len(body.strip()), [node.value.strip()], partial(_in_block, node.style, line_start))


def _in_line(style: str | None, is_in_flow: bool, text: str) -> str:
    """In the source's style if that can hold the text, and otherwise in double quotes."""
    if style == "'" and "\n" not in text and not _UNPRINTABLE.search(text):
        return "'" + text.replace("'", "''") + "'"
    is_plain = _PLAIN.fullmatch(text) and not (
        _UNPRINTABLE.search(text) or (is_in_flow and re.search(r"[][{},:?]", text))
    )
    if not style and is_plain and yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)) == _STRING:
        return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _in_block(style: str, line_start: str, text: str) -> str:
    text = _UNPRINTABLE.sub("", text).strip()
    if style == ">":  # where one line break would be read as a space
        text = re.sub(r"(?m)^([^ \t\n].*\n)(?=\n*[^ \t\n])", "\\1\n", text)
    return re.sub(r"\n(?=(.?))", lambda found: line_start if found[1] else line_start.rstrip(" "), text)
