"""Tells which files of one language each are the sides of a pair, and which are texts of their own."""

import re
from contextlib import suppress

from fairseq_cmpt.corpus.formats.base import Languages
from fairseq_cmpt.corpus.formats.columns import holds_text
from fairseq_cmpt.corpus.listing import UNREAD_FORMATS, File, Listing
from fairseq_cmpt.corpus.names import EBIBLE, NAMING, ROLES, language_of, parse_name
from fairseq_cmpt.corpus.sides import are_a_pair, count_lines, first_lines, lengths_agree
from fairseq_cmpt.corpus.source import Source, shortened
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import find_language, one_way, same_language, shortest_code
from fairseq_cmpt.text.lines import binary_kind

_AMERICAS_NLP = {"bzd", "cni", "hch", "nah", "oto", "quy", "shp", "tar", "ctp", "guc", "agr"}  # each beside Spanish


class SideFiles:
    def __init__(self, listing: Listing) -> None:
        self.listing, self.options, self.encoding = listing, listing.options, listing.options.encoding

    def sources(self, group: list[File], files: list[File], so_far: list[Source]) -> list[Source]:
        """Files of one language each, whose names differ in nothing else."""
        sides, unknown = self._by_language(group)
        pair = group[0].name.pair
        if pair and sides.keys() >= set(pair):
            sources = [self._source([sides[code] for code in pair], pair)]
        elif pair:
            sources = []
            for file in sides.values():
                self._lone_side(file, next(code for code in pair if code not in sides))
        else:
            sources = self._unnamed_pair(sides, so_far)
        for file in unknown:
            is_sidecar = bool(sources) or _has_text_beside(file, files)
            if len(sides) == 1 and not pair:
                self._refuse_likely_side(file, *sides.items())
            self._unknown_ending(file._replace(is_given=file.is_given and not is_sidecar), is_sidecar)
        return sources

    def _by_language(self, group: list[File]) -> tuple[dict[str, File], list[File]]:
        sides: dict[str, File] = {}
        language: str | None
        unknown, words = [], {file.name.side for file in group}
        for file in group:
            word, pair = file.name.side or "", file.name.pair
            named = self.listing.named | _AMERICAS_NLP if "es" in words else self.listing.named
            if word in ROLES and word not in named and (known_pair := pair or self.options.pair):
                language = known_pair[ROLES[word]]
                language = None if any(other and same_language(other, language) for other in words) else language
            elif pair:
                language = find_language(language_of(word, named) or word, pair)
            else:
                language = language_of(word, named)
            if not language or (not pair and self._is_no_text(file, among_others=len(group) > 1)):
                unknown.append(file)
            elif sides.setdefault(language, file) != file:
                if not re.search(r"(?i)[-_.]ref[-_.]?[a-z]\.", file.path.name):
                    raise UserError(f"{sides[language].path} and {file.path} name the same text; remove one")
                self.listing.passed_over[file.path] = f"{file.path} is a further reference; cmpt score takes several"
        return sides, unknown

    def _is_no_text(self, file: File, among_others: bool) -> bool:
        """`train.id` may list ids, and `test.pt` be a checkpoint."""
        if file.is_given and not among_others:
            return False
        with file.path.open("rb") as stream:
            if file.name.side in ("pt", "so") and binary_kind(stream.read(512)):
                return True
        if not among_others or file.name.side not in ("id", "no"):
            return False
        lines = list(filter(None, first_lines(file.name, self.encoding)))
        return bool(lines) and not holds_text(lines)

    def _unnamed_pair(self, sides: dict[str, File], so_far: list[Source]) -> list[Source]:
        """Like `train.bo` and `train.zh`: a pair if their lines match, and otherwise a text each."""
        pairs: list[Languages] = []
        if self.options.pair and (pair := _found_in(self.options.pair, sides)):
            pairs = [pair]
        elif len(sides) > 1:
            pairs = self._matching_pairs(sides)
        sources = [self._source([sides[code] for code in pair], pair) for pair in pairs]
        for language, file in sides.items():
            if any(language in pair for pair in pairs):
                continue
            texts = [source.languages for source in so_far if source.split == "train"]
            is_trained_alone = any(len(text) == 1 and same_language(text[0], language) for text in texts)
            bare = [one.languages for one in so_far if len(one.paths) == 2 and not parse_name(one.paths[0]).pair]
            expected = [*bare, *([self.options.pair] if self.options.pair else [])]
            partners = [code for pair in expected if find_language(language, pair) for code in pair]
            partners = [code for code in partners if not same_language(code, language)]
            if file.split != "train" and (pairs or self.options.pair) and len(sides) > 1 and not partners:
                self.listing.passed_over[file.path] = ""
            elif partners and not is_trained_alone and (file.split != "train" or not (self.listing.pairs or so_far)):
                self._lone_side(file, partners[0])
            else:
                sources.append(self._source([file], (language,)))
        return sources

    def _matching_pairs(self, sides: dict[str, File]) -> list[Languages]:
        chosen = [pair for wanted in (self.listing.wanted or self.listing.pairs) if (pair := _found_in(wanted, sides))]
        if chosen:
            return [pair for pair in one_way([(a, b) for a, b in chosen]) if self._are_a_pair(sides, pair)]
        if len(sides) == 2:
            return [pair] if self._are_a_pair(sides, pair := tuple(sides)) else []
        sizes = {language: count_lines(file.name, self.encoding) for language, file in sides.items()}
        alike = [language for language in sides if list(sizes.values()).count(sizes[language]) > 1]
        if len(alike) == 2:
            return [pair] if self._are_a_pair(sides, pair := tuple(alike)) else []
        if alike and (
            len(alike) == len(sides) or lengths_agree(sides[alike[0]].name, sides[alike[1]].name, self.encoding)
        ):
            example = "-".join(map(shortest_code, alike[:2]))
            raise UserError(
                f"{sides[alike[0]].path} has as many lines as {len(alike) - 1} files beside it; choose their pairs, "
                f"like --lang-pairs {example}, or give monolingual files different names, like train.web.zh"
            )
        return []

    def _are_a_pair(self, sides: dict[str, File], pair: Languages) -> bool:
        first, second = (sides[code] for code in pair)
        # Beside train.bo-zh.*, the name train.bo is the usual one of monolingual text.
        may_be_apart = first.split == "train" and any(set(pair) == set(other) for other in self.listing.pairs)
        return first.name.stem == EBIBLE or are_a_pair(first.name, second.name, pair, self.encoding, may_be_apart)

    def _lone_side(self, file: File, missing: str) -> None:
        cause = f"{file.path} has no {missing} side beside it"
        if file.split == "train":
            raise UserError(f"{cause}; {NAMING}")
        self.listing.passed_over[file.path] = f"{cause}, so it cannot be scored; cmpt translate takes it"

    def _refuse_likely_side(self, file: File, other: tuple[str, File]) -> None:
        """An ending that is no known language, on text with as many lines as the file beside it."""
        word, is_likely = file.name.side or "", False
        if re.fullmatch("[a-z]{2,3}", word) and word not in ("tok", "bpe", "spm", "raw", "old", "tmp", *ROLES):
            with suppress(UserError):
                lines = list(filter(None, first_lines(file.name, self.encoding)))
                is_likely = holds_text(lines) and count_lines(file.name, self.encoding) == count_lines(
                    other[1].name, self.encoding
                )
        if is_likely:
            raise UserError(
                f"{file.path} has as many lines as {other[1].path.name}; if {word} is a language, "
                f"pass --pair {word}-{other[0]}, and if not, move the file away"
            )

    def _unknown_ending(self, file: File, is_sidecar: bool) -> None:
        word, pair = file.name.side or "", file.name.pair
        if word in ROLES:
            cause = f"{file.path}: cannot tell its language; pass the source's and the target's, like --pair bo-zh"
        elif word in UNREAD_FORMATS:
            cause = f"{file.path}: .{word} files are not read; {UNREAD_FORMATS[word]}"
        elif pair:
            cause = f"{file.path}: {word} is not one side of {'-'.join(pair)}; {NAMING}"
        else:
            cause = f"{file.path}: .{word} is no format or language that is known; if it is a language, name it in "
            cause += f"--pair or add its script, like train.{word[:3]}_latn"
        is_meant = pair or (file.name.is_only_a_split and (word in ROLES or word in UNREAD_FORMATS))
        if is_meant and not is_sidecar and (word in UNREAD_FORMATS or word in ROLES or language_of(word, ())):
            raise UserError(cause)
        self.listing.pass_over(file, "" if is_sidecar and pair else cause)

    def _source(self, files: list[File], languages: Languages) -> Source:
        first = files[0]
        source = Source(first.split, languages, tuple(file.path for file in files), first.name.ending, self.options)
        is_flores = not first.name.pair and len(files) == 2 and all(re.match("[a-z]{3}_", code) for code in languages)
        return shortened(source) if is_flores else source


def _found_in(pair: Languages, sides: dict[str, File]) -> Languages | None:
    found = tuple(filter(None, (find_language(code, sides) for code in pair)))
    return found if len(set(found)) == 2 else None


def _has_text_beside(file: File, files: list[File]) -> bool:
    """As `train.en-zh.zip` has, once it is unpacked."""
    return any(
        other.path.parent == file.path.parent
        and f"{file.name.stem}.".startswith(f"{other.name.stem}.")
        and (other.name.side is None or other.name.side in (other.name.pair or ()))
        for other in files
        if other != file
    )
