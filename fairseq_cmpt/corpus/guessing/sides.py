"""Decides which single-language files are the two sides of a pair, and which are monolingual texts."""

import re
from contextlib import suppress
from itertools import islice
from statistics import correlation

from fairseq_cmpt.corpus.guessing import Ambiguous
from fairseq_cmpt.corpus.guessing.columns import holds_text
from fairseq_cmpt.corpus.guessing.contents import source_of
from fairseq_cmpt.corpus.guessing.folders import UNREAD_FORMATS, Listing
from fairseq_cmpt.corpus.guessing.names import EBIBLE, NAMING, ROLES, File, language_of, parse_name, shortened
from fairseq_cmpt.corpus.source import Source, join_verse_ranges
from fairseq_cmpt.formats.lines import binary_kind
from fairseq_cmpt.formats.pairs import SIDE_FORMATS
from fairseq_cmpt.formats.rows import Languages, Notes
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import find_language, one_way, same_language, shortest_code

_AMERICAS_NLP = {"bzd", "cni", "hch", "nah", "oto", "quy", "shp", "tar", "ctp", "guc", "agr"}  # each beside Spanish
_FIRST_LINES, _MIN_LINES_TO_JUDGE = 500, 30


def first_lines(file: File, encoding: str, count: int = _FIRST_LINES) -> list[str]:
    return list(islice(SIDE_FORMATS[file.ending](file.path, encoding), count))


class SideMatcher:
    """Pairs up one group of files, whose names differ only in language. `earlier` has the sources found so far."""

    def __init__(self, listing: Listing, earlier: list[Source]) -> None:
        self.listing, self.options, self.earlier = listing, listing.options, earlier
        self.sides: dict[str, File] = {}  # by language

    def sources(self, group: list[File]) -> list[Source]:
        unknown = [file for file in group if not self._add_side(file, group)]
        pair, sources = group[0].pair, []
        if not pair:
            sources = self._unnamed_texts()
        elif self.sides.keys() >= set(pair):
            sources = [self._source(pair)]
        else:
            for file in self.sides.values():
                self._lone_side(file, next(code for code in pair if code not in self.sides))
        for file in unknown:
            if len(self.sides) == 1 and not pair:
                self._refuse_likely_side(file)
            self._unknown_ending(file, is_sidecar=bool(sources) or self._has_text_beside(file))
        return sources

    def _add_side(self, file: File, group: list[File]) -> bool:
        """Adds a file under its language. Returns False if the language is unknown."""
        word, words = file.side or "", {one.side for one in group}
        named = self.listing.named | _AMERICAS_NLP if "es" in words else self.listing.named
        language = language_of(word, named)
        if word in ROLES and word not in named and (pair := file.pair or self.options.pair):
            code = pair[ROLES[word]]
            language = None if any(other and same_language(other, code) for other in words) else code
        elif file.pair:
            language = find_language(language or word, file.pair)
        if not language or (not file.pair and self._is_no_text(file, among_others=len(group) > 1)):
            return False
        if self.sides.setdefault(language, file) != file:
            if not re.search(r"(?i)[-_.]ref[-_.]?[a-z]\.", file.path.name):
                raise Ambiguous(f"{self.sides[language].path} and {file.path} name the same text; remove one")
            self.listing.passed_over[file.path] = f"{file.path} is a further reference; cmpt score takes several"
        return True

    def _is_no_text(self, file: File, among_others: bool) -> bool:
        """True if a file only seems to end in a language: `train.id` may list ids, and `test.pt` be a checkpoint."""
        if file.side in ("pt", "so") and (among_others or not file.is_given):
            with file.path.open("rb") as stream:
                return bool(binary_kind(stream.read(512)))
        lines = self._filled_lines(file) if among_others and file.side in ("id", "no") else []
        return bool(lines) and not holds_text(lines)

    def _unnamed_texts(self) -> list[Source]:
        """Takes files like `train.bo` and `train.zh` as a pair if their lines match, and otherwise as two texts."""
        stated = self.options.pair
        pairs = [pair] if stated and (pair := self._found(stated)) else self._matching_pairs()
        sources = list(map(self._source, pairs))
        expected = [one.languages for one in self.earlier if len(one.paths) == 2 and not parse_name(one.paths[0]).pair]
        expected += [stated] if stated else []
        trained_alone = [one.languages[0] for one in self.earlier if one.split == "train" and len(one.languages) == 1]
        for language, file in self.sides.items():
            if any(language in pair for pair in pairs):
                continue
            partners = [code for pair in expected if find_language(language, pair) for code in pair]
            partners = [code for code in partners if not same_language(code, language)]
            needs_partner = file.split != "train" or not (self.listing.pairs or self.earlier)
            if file.split != "train" and (pairs or stated) and len(self.sides) > 1 and not partners:
                self.listing.passed_over[file.path] = ""
            elif partners and needs_partner and not any(same_language(code, language) for code in trained_alone):
                self._lone_side(file, partners[0])
            else:
                sources.append(self._source((language,)))
        return sources

    def _found(self, pair: Languages) -> Languages | None:
        """The pair in the codes of these files, if they have both its sides."""
        found = tuple(filter(None, (find_language(code, self.sides) for code in pair)))
        return found if len(set(found)) == 2 else None

    def _matching_pairs(self) -> list[Languages]:
        if chosen := list(filter(None, map(self._found, self.listing.wanted or self.listing.pairs))):
            return [pair for pair in one_way([(a, b) for a, b in chosen]) if self._are_a_pair(pair)]
        alike = list(self.sides)
        if len(alike) > 2:
            sizes = [self._count_lines(file) for file in self.sides.values()]
            alike = [language for language, size in zip(alike, sizes, strict=True) if sizes.count(size) > 1]
        if len(alike) > 2 and (len(alike) == len(self.sides) or self._lengths_agree((alike[0], alike[1]))):
            example = "-".join(map(shortest_code, alike[:2]))
            raise Ambiguous(
                f"{self.sides[alike[0]].path} has as many lines as {len(alike) - 1} files beside it; choose their "
                f"pairs, like --lang-pairs {example}, or give monolingual files different names, like train.web.zh"
            )
        return [tuple(alike)] if len(alike) == 2 and self._are_a_pair(tuple(alike)) else []

    def _are_a_pair(self, pair: Languages) -> bool:
        """True for parallel files, and False for two monolingual ones. Refuses files that could be either."""
        first, second = (self.sides[code] for code in pair)
        if first.stem == EBIBLE:
            return True
        # Beside train.bo-zh.*, the name train.bo is the usual one of monolingual text.
        needs_proof = first.split == "train" and any(set(pair) == set(other) for other in self.listing.pairs)
        sizes, agree = (self._count_lines(first), self._count_lines(second)), self._lengths_agree(pair)
        is_close = min(sizes) > 0 and abs(sizes[0] - sizes[1]) <= max(1, min(sizes) // 100)
        is_equal = is_close and sizes[0] == sizes[1]
        if is_equal and (agree or (agree is None and not needs_proof)):
            return True
        if not (agree or (is_equal and agree is None) or (is_close and not needs_proof)):
            return False
        if is_equal:
            cause = f"{first.path} and {second.path} have as many lines, but their lengths do not show a pair"
            remedy = f"if they are a pair, check their order and pass --pair {'-'.join(pair)}"
        else:
            cause = f"{first.path} has {sizes[0]:,} lines but {second.path} has {sizes[1]:,}"
            remedy = "if they are a pair, add or remove the odd lines or use cmpt align"
        raise Ambiguous(f"{cause}; {remedy}, and if not, give them different names, like train.web.{pair[1]}")

    def _lengths_agree(self, pair: Languages) -> bool | None:
        """True if the two files' line lengths correlate, as translations' do. None if there is too little to tell."""
        lines = zip(*(first_lines(self.sides[code], self.options.encoding) for code in pair), strict=False)
        rows = join_verse_ranges(enumerate(lines), pair, Notes())
        sides = list(zip(*((len(a), len(b)) for _, (a, b) in rows if a and b), strict=True))
        if not sides or len(sides[0]) < _MIN_LINES_TO_JUDGE or any(max(side) < 2 * min(side) for side in sides):
            return None
        agreement, chance = correlation(*([length**0.5 for length in side] for side in sides)), len(sides[0]) ** -0.5
        return True if agreement > max(0.3, 4 * chance) else False if agreement < 0.6 - 2 * chance else None

    def _filled_lines(self, file: File) -> list[str]:
        return list(filter(None, first_lines(file, self.options.encoding)))

    def _count_lines(self, file: File) -> int:
        """Counts a file's lines, without blank ones at its end."""
        lines = enumerate(SIDE_FORMATS[file.ending](file.path, self.options.encoding), start=1)
        return max((number for number, line in lines if line), default=0)

    def _lone_side(self, file: File, missing: str) -> None:
        cause = f"{file.path} has no {missing} side beside it"
        if file.split == "train":
            raise UserError(f"{cause}; {NAMING}")
        self.listing.passed_over[file.path] = f"{cause}, so it cannot be scored; cmpt translate takes it"

    def _refuse_likely_side(self, file: File) -> None:
        """Refuses a file that ends in an unknown language, but has as many lines as the one side beside it."""
        word, is_likely, ((language, other),) = file.side or "", False, self.sides.items()
        if re.fullmatch("[a-z]{2,3}", word) and word not in ("tok", "bpe", "spm", "raw", "old", "tmp", *ROLES):
            with suppress(UserError):
                is_likely = holds_text(self._filled_lines(file)) and self._count_lines(file) == self._count_lines(other)
        if is_likely:
            raise Ambiguous(
                f"{file.path} has as many lines as {other.path.name}; if {word} is a language, "
                f"pass --pair {word}-{language}, and if not, move the file away"
            )

    def _unknown_ending(self, file: File, is_sidecar: bool) -> None:
        word, pair = file.side or "", file.pair
        if word in ROLES:
            cause = f"{file.path}: cannot tell its language; pass the source's and the target's, like --pair bo-zh"
        elif word in UNREAD_FORMATS:
            cause = f"{file.path}: .{word} files are not read; {UNREAD_FORMATS[word]}"
        elif pair:
            cause = f"{file.path}: {word} is not one side of {'-'.join(pair)}; {NAMING}"
        else:
            cause = f"{file.path}: .{word} is no format or language that is known; if it is a language, name it in "
            cause += f"--pair or add its script, like train.{word[:3]}_latn"
        is_known = word in ROLES or word in UNREAD_FORMATS
        is_meant = (is_known and file.is_only_a_split) or (pair and (is_known or language_of(word, ())))
        if not is_sidecar and (is_meant or file.is_given):
            raise UserError(cause)
        self.listing.passed_over[file.path] = "" if is_sidecar and pair else cause

    def _has_text_beside(self, file: File) -> bool:
        """True if text of the same name lies beside the file, as it does beside an unpacked `train.en-zh.zip`."""
        beside = (one for one in self.listing.files if one != file and one.path.parent == file.path.parent)
        texts = (one for one in beside if one.side is None or one.side in (one.pair or ()))
        return any(f"{file.stem}.".startswith(f"{text.stem}.") for text in texts)

    def _source(self, languages: Languages) -> Source:
        files = [self.sides[code] for code in languages]
        is_flores = not files[0].pair and len(files) == 2 and all(re.match("[a-z]{3}_", code) for code in languages)
        return source_of(files, shortened(languages) if is_flores else languages, self.options)
