"""The interface of PO, Qt and XLIFF catalogues, and the document that fills in their missing translations."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from babel import UnknownLocaleError

from fairseq_cmpt.formats.documents import BROKEN_MARKUP, BrokenMarkup, Document, Filled, Segment
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import identify, public_tag, same_language
from fairseq_cmpt.text.results import MADE_UP, Result
from fairseq_cmpt.text.scripts import script_of

# GNOME, KDE, GTK and Qt use these messages for the translators' names and for the direction of the text.
_NOT_MESSAGES = ("translator-credits", "Your names", "Your emails", "default:LTR", "QT_LAYOUT_DIRECTION")


@dataclass(frozen=True, eq=False)
class Entry:
    """One message. Its text may hold line breaks, and XLIFF's inline elements as `<g1>…</g1>` or `<x2/>`."""

    line: int
    source: str
    targets: tuple[str, ...]  # one for each plural form; empty text where there is no translation
    finished: bool  # translated in every form, and not marked as a draft
    plural: str | None = None  # the source for more than one thing, if the message has plural forms
    context: str = ""
    locked: bool = False  # its translation may be read, but not written
    singular_form: int = 0  # the form for one thing, which is the second in Arabic

    @property
    def target(self) -> str:
        return self.targets[min(self.singular_form, len(self.targets) - 1)] if self.targets else ""


class Catalogue(ABC):
    """A file of messages. Obsolete and untranslatable ones are not among `entries`, but are written back."""

    entries: list[Entry]
    source_language: str | None  # as the file spells it, like zh_CN or zh-Hans
    target_language: str | None

    @abstractmethod
    def set_target_language(self, language: str) -> None:
        """Sets the target language, and its plural forms if it changes. Call it before `fill`."""

    def form_sources(self, entry: Entry) -> list[str]:
        """The source text of each form that the entry's translation needs."""
        return [entry.source]

    @abstractmethod
    def fill(self, entry: Entry, targets: Sequence[str], is_reviewed: bool = False) -> None:
        """Sets each form of the translation, and marks it as a draft unless it `is_reviewed`. Raises `BrokenMarkup`."""

    @abstractmethod
    def text(self) -> str:
        """The whole file, to be saved as UTF-8."""


def language_meant(tag: str, texts: Iterable[str]) -> str:
    """Returns our code for a catalogue's tag. Its `mn` is `mn_cyrl`, unless the text is in the traditional script."""
    if not re.fullmatch(r"(?i)mn([-_][a-z]{2})?(\..*)?", tag):
        return tag
    letters = Counter(script_of(character) for text in texts for character in text)
    traditional, cyrillic = letters["Mong"], letters["Cyrl"]
    if traditional == cyrillic and identify(tag).region:
        return tag
    code = "mn" if traditional > cyrillic else "mn_cyrl"
    return tag if same_language(tag, code) else code


def plural_rule(language: str) -> tuple[int, str]:
    """The number of a language's plural forms, and gettext's expression that chooses one."""
    from babel.messages.plurals import DEFAULT_PLURAL, get_plural

    try:
        rule = get_plural(identify(language).base)
    except (UnknownLocaleError, ValueError):
        return DEFAULT_PLURAL
    return rule.num_plurals, rule.plural_expr


class CatalogueDocument(Document):
    def __init__(self, catalogue: Catalogue, name: str, to: str) -> None:
        stated = catalogue.target_language
        targets = [target for entry in catalogue.entries for target in entry.targets]
        if stated and not _agree(meant := language_meant(stated, targets), to):
            if any(targets):
                raise UserError(
                    f"{name} holds translations into {meant:.20}, not {to}; "
                    f"translate a template, or a catalogue for {to}"
                )
            stated = None
        catalogue.set_target_language(stated or public_tag(to).replace("-", "_"))
        self._catalogue, self.source_language = catalogue, catalogue.source_language
        if self.source_language:
            self.source_language = language_meant(self.source_language, (entry.source for entry in catalogue.entries))
        self._gaps = {entry: gaps for entry in catalogue.entries if (gaps := self._gaps_in(entry))}
        self.segments = list(dict.fromkeys(gap for gaps in self._gaps.values() for gap in gaps.values()))

    def filled(self, results: Sequence[Result]) -> Filled:
        found = dict(zip(self.segments, results, strict=True))
        for entry, gaps in self._gaps.items():
            forms = range(len(self._catalogue.form_sources(entry)))
            is_sound = all(doubt.kind != MADE_UP for gap in gaps.values() for doubt in found[gap].doubts)
            targets = [found[gaps[n]].text if n in gaps else entry.targets[n] for n in forms]
            is_reviewed = all(n in gaps and found[gaps[n]].is_reviewed for n in forms)
            try:
                if is_sound:
                    self._catalogue.fill(entry, targets, is_reviewed)
            except BrokenMarkup:
                is_sound = False
            if not is_sound:
                for gap in gaps.values():
                    found[gap] = found[gap]._replace(doubts=(BROKEN_MARKUP, *found[gap].doubts))
        return Filled(self._catalogue.text(), list(found.values()))

    def _gaps_in(self, entry: Entry) -> dict[int, Segment]:
        """Returns the segments that an entry still needs translated, by plural form."""
        if entry.finished or entry.locked or not entry.source.strip() or entry.source in _NOT_MESSAGES:
            return {}
        sources = enumerate(self._catalogue.form_sources(entry))
        return {form: Segment(entry.line, text) for form, text in sources if not any(entry.targets[form : form + 1])}


def _agree(stated: str, to: str) -> bool:
    """True if a catalogue's language is `to`. gettext may add a script or a variant after an @."""
    code, _, modifier = stated.partition("@")
    script = {"latin": "Latn", "cyrillic": "Cyrl"}.get(modifier.lower())
    return same_language(code.split(".")[0], to) if script is None else same_language(f"{code}_{script}", to)
