"""What a model can read and write, as its vocabulary, languages and shortlists tell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from statistics import median

from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.text import tibetan
from fairseq_cmpt.text.languages import identify, profile_of, scripts_of
from fairseq_cmpt.text.spans import find_spans
from fairseq_cmpt.text.spellings import Speller, spelling_of_model, spellings_of
from fairseq_cmpt.text.stand_ins import STAND_INS
from fairseq_cmpt.text.variants import Spelling
from fairseq_cmpt.translation.repair.letters import Letters, script_of_letter, weights_of

_SHARE_OF_A_SCRIPT = 0.05  # of the pieces. Less than that comes from stray names.
_MOST_PIECES_OF_A_SPAN = 5
_SAMPLED_PIECES = 20_000


class Repertoire:
    def __init__(self, card: ModelCard) -> None:
        self._card, self._tokenizer = card, card.translating_tokenizer()
        self.languages = tuple(card.shortlists) or self._tokenizer.languages
        seen = set().union(*card.shortlists.values()) if card.shortlists else range(len(self._tokenizer))
        # The commonest come first.
        self._pieces = self._texts(sorted(seen))
        # Fine-tuning's new pieces are too few to show in a sample of the rest.
        added = self._tokenizer.added_ids if card.imported else ()
        self._added_scripts = _main_scripts(self._texts(added))
        self._joined = "\n".join(self._pieces)
        self.alphabet = frozenset(self._joined)
        self._speller = Speller(self.alphabet, self._own_digits(), self._spaces_tibetan())
        # A Chinese vocabulary without 。 was trained on names and dates, and not on sentences.
        self.knows_sentences = "。" in self.alphabet or not any(scripts_of(one) == ("Hani",) for one in self.languages)
        self.positions = card.config.encoder.max_positions
        self.copies_stand_ins = cache(self._copies_stand_ins)
        self.letters = cache(self._letters)
        self.spellings = cache(self._spellings)
        self._spelling_of = cache(self._spelling_as_learnt)
        self._sources_into = cache(self._sources_by_training)
        self.knows_span = lru_cache(1024)(self._knows_span)

    def pieces(self, text: str) -> int:
        return len(self._tokenizer.encode(text))

    def respell(self, text: str, to: str, source: str | None) -> str:
        """The text as the model learnt to read it."""
        if not text.isascii():
            for spelling in self.spellings(to, source):
                text = spelling(text)
        return self._speller.respell(text)

    def _spellings(self, to: str, source: str | None) -> list[Spelling]:
        """Without a named source, a language's rules apply only if no other of the model's has its script."""
        read = [source] if source else [one for one in self.languages if one != to and self._has_its_own_script(one)]
        return [self._spelling_of(language) for language in read if spellings_of(language)]

    def _has_its_own_script(self, language: str) -> bool:
        return all(one == language or {*scripts_of(one)}.isdisjoint(scripts_of(language)) for one in self.languages)

    def _spelling_as_learnt(self, language: str) -> Spelling:
        """An import's pieces are other languages' too, so they tell nothing of this one's spelling."""
        if listed := self._card.shortlists.get(language):
            return spelling_of_model(language, self._texts(listed))
        is_telling = self._has_its_own_script(language) or profile_of(language).spelling_of_pieces
        return spelling_of_model(language, self._pieces if is_telling else [])

    def _knows_span(self, span: str) -> bool:
        """True of a placeholder that was common in the model's text, which had no stand-ins."""
        if "stand_ins" in self._tokenizer.transforms or not self.alphabet.issuperset(span) or span.isalpha():
            return False
        return self.pieces(span) <= min(_MOST_PIECES_OF_A_SPAN, 2 + len(span) // 2)

    def joins(self, pair: str) -> bool:
        """True if these two characters are often one word."""
        return pair in self._joined

    def abbreviating(self, to: str, source: str | None) -> list[str]:
        """The languages whose abbreviations a source may hold."""
        others = [one for one in self.languages if one != to and scripts_of(one) in (("Latn",), ("Cyrl",))]
        return [identify(one).base for one in ([source] if source else others if 0 < len(others) < 5 else ["en"])]

    def reads_as_target(self, text: str, to: str) -> bool:
        """Where languages share a script: true if the target's text had all its pieces, and no other's nearly."""
        if to not in self._shortlists or text.count(" ") < 2:
            return False
        ids = self._tokenizer.encode(text)
        lacking = {language: sum(one not in listed for one in ids) for language, listed in self._shortlists.items()}
        return not lacking.pop(to) and min(lacking.values(), default=0) >= max(len(ids) / 3, 2)

    def untrained_sources(self, text: str, to: str) -> list[str]:
        """The languages that `text` may be in, if the model was trained to translate none of them into `to`."""
        untrained, letters = self._sources_into(to)
        if not untrained:
            return []
        text = _without_spans(text)
        weights = weights_of(text, text.translate(letters))
        if weights["t"] > weights["s"]:
            return [one for one in untrained if not self._scripts[one].isdisjoint(map(script_of_letter, text))]
        return [one for one in untrained if letters.shares_a_script and self.reads_as_target(text, one)]

    def is_in(self, text: str, language: str) -> bool:
        """True if its script shows a text to be in this language."""
        text = _without_spans(text)
        weights = weights_of(text, text.translate(self.letters(language, None)))
        return weights["t"] > weights["s"]

    def _sources_by_training(self, to: str) -> tuple[list[str], Letters]:
        """The languages never trained into `to`, and a table that gives the class t to their own letters."""
        others = [one for one in self.languages if one != to]
        untrained = [one for one in others if not self._card.was_trained_on(one, to)]
        read = frozenset().union(*(self._scripts[one] for one in others if one not in untrained))
        return untrained, Letters(read, frozenset().union(*map(self._scripts.__getitem__, untrained)), self.alphabet)

    def _copies_stand_ins(self, to: str) -> bool:
        ids = {*self._tokenizer.encode(" ".join(STAND_INS[:2]))}
        is_taught = "stand_ins" in self._tokenizer.transforms or STAND_INS[0][0] in self.alphabet
        return is_taught and (to not in self._shortlists or ids <= self._shortlists[to].union(self._card.copied_ids))

    def _letters(self, to: str, source: str | None) -> Letters:
        read = [source] if source in self.languages and source != to else set(self.languages) - {to}
        sources = frozenset().union(*(self._scripts[language] for language in read))
        targets = self._scripts.get(to, frozenset())
        # A corpus may hold a script that its language's code does not tell.
        words = self._added_scripts | _main_scripts(
            piece for piece in self._pieces[:_SAMPLED_PIECES] if len(piece.strip()) > bool(self.languages)
        )
        others = {script for of_language in self._scripts.values() for script in of_language} - targets
        # An imported model may name only its target, whose script the source can share.
        return Letters(sources | others | (words - targets if read else words), targets, self.alphabet)

    @cached_property
    def _scripts(self) -> dict[str, frozenset[str]]:
        """By language. Where its code does not tell, its shortlist does, or else the vocabulary."""
        spelled = frozenset(map(script_of_letter, self.alphabet))
        scripts = {language: spelled.intersection(scripts_of(language)) for language in self.languages}
        if unknown := [language for language, found in scripts.items() if not found]:
            main = _main_scripts(self._pieces[:_SAMPLED_PIECES]) | self._added_scripts
            unclaimed = main.difference(*scripts.values())
            for language in unknown:
                if listed := self._card.shortlists.get(language):
                    scripts[language] = _main_scripts(self._texts(listed), share=0.2)
                else:
                    # Bytes spell any script, so a model may have learnt one without a piece for any of its letters.
                    likely = scripts_of(language) or scripts_of(f"und_{identify(language).script}".lower())
                    is_trained = language in map(self._tokenizer.own_code, (*self._card.sources, *self._card.targets))
                    own = frozenset(likely if is_trained else ())
                    scripts[language] = own | (unclaimed if len(unclaimed) >= len(unknown) else main)
        return scripts

    @cached_property
    def _shortlists(self) -> dict[str, frozenset[int]]:
        return {language: frozenset(ids) for language, ids in self._card.shortlists.items()}

    def _texts(self, ids: Iterable[int]) -> list[str]:
        bytes_ = {*self._tokenizer.byte_ids}
        texts = (self._tokenizer.piece_text(index) for index in ids if index not in bytes_)
        return [text for text in texts if text and "\ufffd" not in text]

    def _own_digits(self) -> set[str]:
        """A script's own digits, if the model met them about as often as ASCII's."""
        ranks = {piece: rank for rank, piece in enumerate(self._pieces, 1) if len(piece) == 1 and piece.isdecimal()}
        zeros = {ord(digit) - unicodedata.decimal(digit) for digit in ranks} | {ord("0")}
        usual = {zero: median(ranks.get(chr(zero + value), 1e9) for value in range(10)) for zero in zeros}
        own = (zero for zero, rank in usual.items() if rank < min(3 * usual[ord("0")], 1e9))
        return {chr(zero + value) for zero in own for value in range(10)}

    def _spaces_tibetan(self) -> bool:
        """True of a model whose Tibetan was split into words, so that most of its pieces start one."""
        starts = re.findall(f"(?m)^( ?){tibetan.LETTER}.+", self._joined)
        return starts.count(" ") > 0.6 * len(starts)


def _without_spans(text: str) -> str:
    edges = [0, *(edge for span in find_spans(text) for edge in span[:2]), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _main_scripts(pieces: Iterable[str], share: float = _SHARE_OF_A_SCRIPT) -> frozenset[str]:
    counts = Counter(filter(None, (script_of_letter(piece.lstrip()[:1]) for piece in pieces)))
    return frozenset(script for script, count in counts.items() if count >= share * counts.total())
