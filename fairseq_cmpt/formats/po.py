"""gettext's PO files. polib reads them, and changes are spliced into their lines, so the rest is unchanged."""

import codecs
import gettext
import re
from collections.abc import Sequence
from functools import cache

import polib

from fairseq_cmpt.formats.catalogues import Catalogue, Entry, plural_rule
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.spans import Kind, find_spans

_BYTE = re.compile(r"\\(?:a|([0-7]{1,3})|x([0-9a-fA-F]+))")
# Escapes that polib does not know. Comments and escaped backslashes match first, so that they are skipped.
_RARE_ESCAPES = re.compile(rf"(?m)^#.*|\\\\|(?P<bytes>(?:{_BYTE.pattern})+)")
# polib would take this line's last character for a quotation mark.
_UNCLOSED = re.compile(r'(?m)^[ \t]*(?=msg|")(?![\w\[\]]*[ \t]*"(?:[^"\\\n]|\\.)*"[^\S\n]*$)')
_CHARSET = re.compile(r"(?<=charset=)[\w.:-]+")


class _Lines(str):
    """Text that splits only at newlines. polib would also split at U+2028 and form feeds, which gettext does not."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


class PoCatalogue(Catalogue):
    def __init__(self, content: bytes, name: str) -> None:
        text, encoding = _decode(content, name)
        self._line_end = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n")
        if unclosed := _UNCLOSED.search(text):
            line_number = text.count("\n", 0, unclosed.start()) + 1
            raise UserError(f"{name}, line {line_number}: not valid PO; put its text between two quotation marks")
        unescaped = _RARE_ESCAPES.sub(lambda found: _unescape(found, encoding), text)
        try:
            # polib drops the last entry if a comment follows it, so a dummy entry is appended.
            parsed = polib.pofile(_Lines(unescaped + '\n#~ msgid "."\n'), encoding="utf-8")
        except OSError as error:
            line = re.search(r"line (\d+)", str(error))
            place = f"{name}, line {line[1]}" if line else name
            raise UserError(f"{place}: not valid PO; msgfmt --check says what to mend") from None
        # The output is UTF-8, in which another encoding's escaped bytes would be wrong.
        self._lines = (text if codecs.lookup(encoding).name == "utf-8" else unescaped).split("\n")
        self._header = dict(parsed.metadata)
        self._changed: dict[range, list[str]] = {}
        starts = [max(message.linenum - 1, 0) for message in parsed]
        self._header_lines = range(starts[0])
        self._spans = {
            _entry(message, self._find(span, "msgid", span.start) + 1, self._form_for_one()[0]): span
            for message, span in zip(parsed, map(range, starts, starts[1:]), strict=False)
            if not message.obsolete
        }
        self.entries = list(self._spans)
        self.source_language = self._header.get("X-Source-Language") or None
        self.target_language = self._header.get("Language") or None

    def set_target_language(self, language: str) -> None:
        header = self._header | {"Language": language}
        if not _CHARSET.search(content_type := header.get("Content-Type", "")):
            header["Content-Type"] = "text/plain; charset=UTF-8"
        elif not re.search("(?i)charset=utf-8", content_type):
            header["Content-Type"] = _CHARSET.sub("UTF-8", content_type)
        has_rule = self._stated_forms() and self.target_language in (None, language)
        if not has_rule and ("Plural-Forms" in header or any(entry.plural for entry in self.entries)):
            header["Plural-Forms"] = "nplurals={}; plural={};".format(*plural_rule(language))
        if header != self._header:
            self._header, span = header, self._header_lines
            fields = _field("msgstr", "".join(f"{key}: {value}\n" for key, value in header.items()))
            has_header = self._find(span, "msgstr", -1) >= 0
            self._changed[span] = self._with(span, fields) if has_header else ['msgid ""', *fields, ""]

    def form_sources(self, entry: Entry) -> list[str]:
        if entry.plural is None:
            return [entry.source]
        count, (singular, others) = self._stated_forms() or len(entry.targets), self._form_for_one()
        # Russian's form for 1 also serves 21, so it must show the number, which "One file" does not.
        hides_number = others and _placeholders(entry.plural) - _placeholders(entry.source)
        if count == 1 or hides_number:
            return [entry.plural] * count
        return [entry.source if form == singular else entry.plural for form in range(count)]

    def fill(self, entry: Entry, targets: Sequence[str], is_reviewed: bool = False) -> None:
        keys = ["msgstr"] if entry.plural is None else [f"msgstr[{form}]" for form in range(len(targets))]
        span = self._spans[entry]
        lines = self._with(span, [line for key, text in zip(keys, targets, strict=True) for line in _field(key, text)])
        flags = [number for number, line in enumerate(lines) if line.lstrip().startswith("#,")]
        if is_reviewed:
            for number in flags:
                lines[number] = re.sub(r",\s*fuzzy\b", "", lines[number])
            lines = [line for number, line in enumerate(lines) if number not in flags or line.strip() != "#"]
        elif not flags:
            lines.insert(self._find(span, ("#|", "msgctxt", "msgid"), span.start) - span.start, "#, fuzzy")
        elif not any(re.search(r",\s*fuzzy\b", lines[number]) for number in flags):
            lines[flags[0]] = lines[flags[0]].replace("#,", "#, fuzzy,", 1)
        self._changed[span] = lines

    def text(self) -> str:
        lines, done = [], 0
        for span in sorted(self._changed, key=lambda span: (span.start, span.stop)):
            lines += self._lines[done : span.start] + self._changed[span]
            done = span.stop
        return self._line_end.join(lines + self._lines[done:])

    def _stated_forms(self) -> int:
        found = re.search(r"nplurals\s*=\s*(\d)\b", self._header.get("Plural-Forms", ""))
        return int(found[1]) if found else 0

    def _form_for_one(self) -> tuple[int, bool]:
        found = re.search(r"\bplural\s*=([^;]*)", self._header.get("Plural-Forms", ""))
        return _form_for_one(found[1] if found else "n != 1")

    def _find(self, span: range, beginnings: str | tuple[str, ...], otherwise: int) -> int:
        return next((n for n in span if self._lines[n].lstrip().startswith(beginnings)), otherwise)

    def _with(self, span: range, translation: list[str]) -> list[str]:
        """Returns an entry's lines, with its translation replaced."""
        last = max(n for n in span if self._lines[n].lstrip().startswith(("msg", '"')))
        first = self._find(span, "msgstr", last + 1)
        return self._lines[span.start : first] + translation + self._lines[last + 1 : span.stop]


def _decode(content: bytes, name: str) -> tuple[str, str]:
    encoding = polib.detect_encoding(content[:20_000].decode("latin-1") + "\n")
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except (UnicodeError, LookupError) as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise UserError(
            f"{name}, line {line}: not valid {encoding}; save it as UTF-8, and say charset=UTF-8 in its header"
        ) from None


def _unescape(found: re.Match[str], encoding: str) -> str:
    """Decodes octal and hexadecimal escapes as bytes in the file's encoding. Invalid ones stay as they are."""
    codes = (
        int(octal, 8) if octal else int(digits, 16) if digits else ord("\a")
        for octal, digits in _BYTE.findall(found["bytes"] or "")
    )
    try:
        return polib.escape(bytes(code % 256 for code in codes).decode(encoding)) or found[0]
    except UnicodeError:
        return found[0]


@cache
def _form_for_one(expression: str) -> tuple[int, bool]:
    """The plural form that a rule chooses for 1, and whether it does so for other numbers too."""
    try:
        forms = list(map(gettext.c2py(expression), range(200)))
    except (ValueError, ZeroDivisionError):  # such as a template's EXPRESSION
        return 0, False
    return forms[1], forms.count(forms[1]) > 1


def _placeholders(text: str) -> set[str]:
    return {text[start:end] for start, end, kind in find_spans(text) if kind in (Kind.PLACEHOLDER, Kind.BRACES)}


def _entry(message: polib.POEntry, line: int, singular_form: int) -> Entry:
    plural = message.msgid_plural or None
    targets = tuple(text for _, text in sorted(message.msgstr_plural.items())) if plural else (message.msgstr,)
    finished = bool(targets) and all(targets) and not message.fuzzy
    return Entry(line, message.msgid, targets, finished, plural, message.msgctxt or "", singular_form=singular_form)


def _field(key: str, text: str) -> list[str]:
    """Formats a field as gettext does: text of several lines starts on the line after the key."""
    lines = [f'"{polib.escape(line)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)] or ['""']
    return [f"{key} {lines[0]}"] if len(lines) == 1 else [f'{key} ""', *lines]
