"""What all catalogues have in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from babel import UnknownLocaleError

from fairseq_cmpt.text.languages import identify, same_language
from fairseq_cmpt.text.scripts import script_of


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
    """Obsolete messages, and those marked as not to be translated, are no entries, but are written back."""

    entries: list[Entry]
    source_language: str | None  # as the file spells it, like zh_CN or zh-Hans
    target_language: str | None

    @abstractmethod
    def set_target_language(self, language: str) -> None:
        """Call it before `fill`. Another language than the file's own also brings its plural forms."""

    def form_sources(self, entry: Entry) -> list[str]:
        """The source text of each form that the entry's translation needs."""
        return [entry.source]

    @abstractmethod
    def fill(self, entry: Entry, targets: Sequence[str]) -> None:
        """Sets each form of the translation, and marks it as needing review. Raises `BrokenMarkup`."""

    @abstractmethod
    def text(self) -> str:
        """The whole file, to be saved as UTF-8."""


class BrokenMarkup(ValueError):
    """A translation has lost, repeated or crossed its source's inline elements."""


def language_meant(tag: str, texts: Iterable[str]) -> str:
    """In a catalogue, `mn` is Cyrillic Mongolian, unless its text is in the traditional script, which is our `mn`."""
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
