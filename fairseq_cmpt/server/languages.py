"""A model's languages under the codes and names that clients use, and which of them a text is in."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from babel import Locale, UnknownLocaleError

from fairseq_cmpt.formats.catalogues import language_meant
from fairseq_cmpt.metrics.pages import text_flow
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import as_code, find_language, identify, is_known_language, public_tag, scripts_of
from fairseq_cmpt.text.scripts import script_of
from fairseq_cmpt.text.spellings import conversion_into

_ROMANISED = {"bo_latn": "Tibetan (Wylie)", "ug_latn": "Uyghur (Latin)"}  # the translator converts these
_LIBRETRANSLATES_CODES = {"zt": "zh_hant", "pb": "pt_br"}
_CLIENTS_TAGS = {"mn_cyrl": "mn", "fil": "tl"}
# A client asks only for a code that is listed. Weblate would take `zh` for traditional Chinese too.
_ALSO_LISTED = {"zh": "zh_hant", "no": "nb"}
_OWN_NAMES = {"mn": "ᠮᠣᠩᠭᠣᠯ"}  # CLDR's is Cyrillic
_SAMPLE_CHARACTERS = 2000
_NO_WORDS = re.compile(r"<[^<>]*>|&#?\w+;|\{\w*\}|%[\w(][\w)$]*|\b(?:https?://|www\.)\S+", re.ASCII)
_LATIN_WEIGHT = 0.2  # text in any script has names in Latin letters, and Latin words have more letters


class Detection(NamedTuple):
    language: str  # the model's code
    share: float


class Languages:
    def __init__(self, card: ModelCard, targets: Sequence[str]) -> None:
        self._card, self.targets = card, targets
        self._known = tuple(dict.fromkeys([*(card.sources or card.tokenizer.languages), *self.targets]))
        self.sources = {*self._known, *(code for code in _ROMANISED if code[:2] in self._known)}
        self._find = lru_cache(256)(partial(find_language, among=self.sources))
        self._by_script: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for language in self._known:
            self._by_script[_scripts(language)].append(language)
        self._identifier: Any = _identifier() if any(len(alike) > 1 for alike in self._by_script.values()) else None

    def source(self, code: str, texts: Iterable[str] = ()) -> str:
        """Returns the model's code for a client's. `mn` is Cyrillic, unless the texts or the model are not."""
        meant = _LIBRETRANSLATES_CODES.get(code) or language_meant(code[:40], texts)
        if found := self._find(meant) or self._find(code[:40]):
            return found
        if conversion_into(meant) and (simplified := self._find("zh")):
            return simplified
        if self._card.imported:
            # Its own codes differ, as M2M-100's `no` does from `nb`. One that names no source takes any.
            own = self._card.tokenizer.own_code(as_code(meant))
            if own in self.sources or (not self._card.sources and is_known_language(own) and self._card.reads(own)):
                return own
        raise UserError(f"{code[:40]} is not supported")

    def target(self, code: str) -> str:
        """Returns the model's code for a target. A client's `mn` means Cyrillic, and never the traditional script."""
        meant = language_meant(code, ())
        if (language := self.source(code)) not in self.targets or (meant != code and not self._find(meant)):
            name, written = english_name(meant if meant != code else language), ", ".join(map(client_tag, self.targets))
            raise UserError(f"{name} ({code}) is not available as a target language; choose from {written}")
        asked = _LIBRETRANSLATES_CODES.get(code, as_code(code[:40]))
        return asked if conversion_into(asked) and not conversion_into(language) else language

    def listed(self) -> list[dict[str, Any]]:
        """The answer to `GET /languages`."""
        described = {one["code"]: one for one in self.described()}
        names = {code: {code: one["name"]} for code, one in described.items()}
        for code, other in _ALSO_LISTED.items():
            if code in names and client_tag(other) not in names:
                names[code][client_tag(other)] = english_name(other)
        return [
            {"code": tag, "name": name, "targets": sorted(to for target in one["targets"] for to in names[target])}
            for code, one in described.items()
            for tag, name in names[code].items()
        ]

    def described(self) -> list[dict[str, Any]]:
        """Returns what the page shows of each language. Its `targets` are those that the model can reach."""
        return [
            {
                "code": client_tag(language),
                "name": english_name(language),
                "targets": self._trained_targets(language),
                "ownName": _own_name(language),
                "isTarget": language in self.targets,
                "flow": text_flow(language),
            }
            for language in sorted(self.sources, key=english_name)
        ]

    def detect(self, text: str) -> list[Detection]:
        """Returns at least one guess at a text's language, the likeliest first: by script, and then by py3langid."""
        sample = _NO_WORDS.sub(" ", text[:_SAMPLE_CHARACTERS])
        by_script = Counter(script_of(one) for one in sample if unicodedata.category(one)[0] in "LM")
        weights: dict[str, float] = {}
        for scripts, alike in self._by_script.items():
            if letters := sum(by_script[script] for script in scripts):
                for language, share in self._shares(alike, sample).items():
                    weights[language] = letters * share * (_LATIN_WEIGHT if scripts == ("Latn",) else 1)
        total = sum(weights.values())
        guesses = [Detection(language, weight / total) for language, weight in weights.items() if weight > total / 300]
        guesses.sort(key=lambda guess: -guess.share)
        return guesses or [Detection(min(self._known, key=lambda one: (one in self.targets, one != "en")), 0)]

    def source_of(self, guesses: list[Detection], to: str) -> str | None:
        """Returns the source language to tell the model, or None if it needs none and lines may differ."""
        with suppress(UserError):
            self._card.source_frame(to, None)
            return None
        # A text that is mostly in the target language may still have lines in another script.
        others = (one.language for one in guesses if _scripts(one.language) != _scripts(to) or one is guesses[0])
        return next((language for language in others if language != to), to)

    def _trained_targets(self, language: str) -> list[str]:
        read = language if language in self._known else language.removesuffix("_latn")
        ways = self._card.was_trained_on, self._card.pivot
        return sorted(client_tag(to) for to in self.targets if to != read and any(way(read, to) for way in ways))

    def _shares(self, alike: list[str], sample: str) -> dict[str, float]:
        """Probabilities of languages with one script. Those that py3langid lacks share what the others leave."""
        if len(alike) == 1:
            return {alike[0]: 1}
        ranks = dict(self._identifier.rank(sample))
        known = {language: ranks[base] for language in alike if (base := identify(language).base) in ranks}
        rest = max(1 - sum(known.values()), 0) / max(len(alike) - len(known), 1)
        shares = {language: known.get(language, rest) + 1e-30 for language in alike}
        total = sum(shares.values())
        return {language: share / total for language, share in shares.items()}


def client_tag(language: str) -> str:
    """The code by which LibreTranslate's clients know a language."""
    return _CLIENTS_TAGS.get(language) or public_tag(language)


def english_name(language: str) -> str:
    english, known = Locale("en"), identify(language)
    if language in _ROMANISED or known.base not in english.languages:
        return _ROMANISED.get(language, language)
    details = [
        english.scripts.get(tag.title()) or english.territories.get(tag.upper()) or tag
        for tag in language.split("_")[1:]
    ]
    return english.languages[known.base] + (f" ({', '.join(details)})" if details else "")


def _own_name(language: str) -> str:
    with suppress(UnknownLocaleError, ValueError):
        return _OWN_NAMES.get(language) or ("_" not in language and Locale.parse(language).language_name) or ""
    return ""


def _scripts(language: str) -> tuple[str, ...]:
    """The language's scripts, or its likeliest. Those of Chinese, Japanese and Korean count as one."""
    scripts = scripts_of(language) or scripts_of(f"und_{identify(language).script or 'latn'}".lower())
    return ("Hani", "Hira", "Kana", "Hang") if "Hani" in scripts else scripts or ("Latn",)


def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
