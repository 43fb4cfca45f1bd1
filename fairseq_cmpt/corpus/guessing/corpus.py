"""Finds the texts in corpus folders and files. Each file is read, skipped with a message, or refused."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from fairseq_cmpt.corpus.guessing import Ambiguous, ReadOptions
from fairseq_cmpt.corpus.guessing.columns import fits_script
from fairseq_cmpt.corpus.guessing.contents import languages_in, source_of, sources_in
from fairseq_cmpt.corpus.guessing.documents import guess_documents
from fairseq_cmpt.corpus.guessing.folders import Listing
from fairseq_cmpt.corpus.guessing.names import EBIBLE, NAMING, File, shortened
from fairseq_cmpt.corpus.guessing.sides import SideMatcher, first_lines
from fairseq_cmpt.corpus.source import CONLLU, NUMBERED, Source
from fairseq_cmpt.formats.pairs import PAIR_FORMATS
from fairseq_cmpt.formats.rows import Languages, NoPairs, labels_for
from fairseq_cmpt.formats.tables import TABLES
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import CODE, Direction, find_language, is_known_language, same_language, scripts_of

_LINES_TO_JUDGE = 30


def guess_sources(
    corpora: Sequence[Path], options: ReadOptions, directions: Sequence[Direction], listed: Sequence[Source]
) -> list[Source]:
    """Returns the sources of the files that no manifest has `listed`."""
    documents = guess_documents(corpora, directions, options, listed)
    listing = Listing(corpora, options, directions, [*listed, *documents])
    sources = _sources(listing) + documents
    listing.report([*listed, *sources])
    return _with_one_code_each(sources, [*listing.wanted, *(source.languages for source in listed)])


def _sources(listing: Listing) -> list[Source]:
    options = listing.options
    files = [file._replace(side=None) if _holds_both(file, options) else file for file in listing.files]
    listing.pairs += dict.fromkeys(file.pair for file in files if file.pair)
    listing.named |= {code for pair in listing.pairs for code in pair}
    listing.named |= {file.side or "" for file in files if file.stem == EBIBLE}
    listing.files = [file._replace(side=None) if _has_false_code(file, files, listing) else file for file in files]
    groups: dict[object, list[File]] = defaultdict(list)
    for file in listing.files:
        groups[file.text if file.side is not None and file.ending != CONLLU else file.path].append(file)

    def order(key: object) -> tuple[bool, bool, bool]:
        """Sorts training text and files that name their pair first, as the others are read by their example."""
        file = groups[key][0]
        is_bare_table = not (file.pair or file.side or options.pair) and file.ending in TABLES
        return file.split != "train", not file.pair, is_bare_table and len(_languages_if_any(file, options)) < 2

    found: dict[object, list[Source]] = {}
    for key in sorted(groups, key=order):
        first = groups[key][0]
        if first.ending == CONLLU and not first.side:
            raise Ambiguous(
                f"{first.path}: cannot tell its language; name it like train.ug.conllu or ug_udt-ud-train.conllu"
            )
        if first.side is None:
            found[key] = _whole_file(first, listing)
        elif first.ending == CONLLU:
            found[key] = [source_of([first], (first.side,), options)]
        else:
            found[key] = SideMatcher(listing, [one for some in found.values() for one in some]).sources(groups[key])
        listing.pairs += [source.languages for source in found[key] if len(source.languages) == 2]
    return [source for key in groups for source in found[key]]


def _languages_if_any(file: File, options: ReadOptions) -> list[str]:
    with suppress(UserError):
        return languages_in(file, options) if file.ending in PAIR_FORMATS else []
    return []


def _holds_both(file: File, options: ReadOptions) -> bool:
    """True if a file named like one side, such as `pairs_zh.txt` or `train.zh.jsonl`, holds both."""
    if file.side is None or not re.search(r"(?i)\.(txt|jsonl|xml)(\.gz)?$", file.path.name):
        return False
    if file.ending != ".txt":
        return len(_languages_if_any(file, options)) > 1
    with suppress(UserError):
        lines = list(filter(None, first_lines(file, options.encoding, _LINES_TO_JUDGE)))
        rows = [line for line in lines if "\t" in line.strip() or "|||" in line]  # titles have neither
        return 2 * len(rows) > len(lines) and not all(NUMBERED.match(row) and row.count("\t") < 2 for row in rows)
    return False


def _has_false_code(file: File, files: list[File], listing: Listing) -> bool:
    """True if the language code in a file's name is probably an ordinary word, as in `corpus_mt.txt`."""
    code, options = file.side or "", listing.options
    is_word = re.fullmatch("[a-z]{2,3}", code) and re.search(rf"^{code}[-_ ]|[-_ ]{code}\.", file.path.name.lower())
    if not is_word or file.pair or file.ending == CONLLU or not is_known_language(code):
        return False
    if any(same_language(code, other) for other in ("en", *listing.named)):
        return False
    if scripts_of(code) not in ((), ("Latn",)) and fits_script(first_lines(file, options.encoding), code):
        return False
    others = [one for one in files if one != file]
    if code == "mt" or any(one.side and one.text == file.text for one in others):
        return code == "mt"  # mt nearly always means machine translation, and not Maltese
    labels = (label for one in others for label in ([one.side] if one.side else _languages_if_any(one, options)))
    return not any(same_language(code, label) for label in labels)


def _whole_file(file: File, listing: Listing) -> list[Source]:
    """Returns the sources of a file that holds both sides: a table, a catalogue or a translation memory."""
    options = listing.options
    if file.ending not in PAIR_FORMATS:
        return listing.pass_over(file, f"{file.path}: cannot tell what it holds; {NAMING}")
    namesakes = (one for one in listing.files if (one.path.parent, one.stem) == (file.path.parent, file.stem))
    if file.ending == ".xml" and any(one.side in (one.pair or ()) for one in namesakes):  # OPUS's list of links
        return listing.pass_over(file._replace(is_given=False), "")
    try:
        pairs = [stated] if (stated := file.pair or options.pair) else _pairs_inside(file, listing)
        sources = [source for pair in pairs for source in sources_in(file, pair, options)]
        for source in sources if not (file.is_given or file.pair) or file.ending == ".xml" else ():
            next(source.rows(), None)
    except UserError as error:
        # An error in a pair that --lang-pairs leaves out is not fatal.
        is_chosen = (all(find_language(code, pair) for code in file.pair or ()) for pair in listing.directions)
        if listing.directions and not any(is_chosen):
            return listing.pass_over(file._replace(is_given=False), str(error))
        is_meant = (file.pair and file.ending != ".xml") or (file.is_only_a_split and file.ending != ".txt")
        if is_meant or not isinstance(error, NoPairs):
            raise
        return listing.pass_over(file, str(error))
    return sources if stated else [source._replace(languages=shortened(source.languages)) for source in sources]


def _pairs_inside(file: File, listing: Listing) -> list[Languages]:
    labels = [label for label in languages_in(file, listing.options) if re.fullmatch(CODE, label)]
    for choices in (listing.wanted, listing.pairs):
        if pairs := [pair for pair in choices if all(labels_for(code, labels) for code in pair)]:
            return list({frozenset(pair): pair for pair in pairs}.values())
    if len(labels) == 2:
        return [tuple(labels)]
    if len(labels) < 2 and len(set(listing.pairs)) == 1 and (file.is_given or file.is_only_a_split):
        return listing.pairs[:1]
    if file.ending in TABLES and len(labels) < 2:
        with suppress(Ambiguous):  # first raise the error for a file that is no table of text at all
            sources_in(file, ("source", "target"), listing.options)
    cause = f"it has {', '.join(labels[:10])}" if len(labels) > 2 else "cannot tell its languages"
    example = "-".join(labels[:2]) if len(labels) > 2 else "bo-zh"
    may_be_stray = listing.pairs and len(labels) < 2 and not file.is_only_a_split
    raise (NoPairs if may_be_stray else Ambiguous)(
        f"{file.path}: {cause}; pass the two to read, like --pair {example}, or put them in its name"
    )


def _with_one_code_each(sources: list[Source], stated: Sequence[Languages]) -> list[Source]:
    """Gives each language one code in all sources: the one that the user gave, or else the shortest."""
    given = [code for pair in stated for code in pair]
    found = sorted({code for source in sources for code in source.languages}, key=lambda code: (len(code), code))
    codes, chosen = list(dict.fromkeys([*given, *found])), {}
    told_apart = {frozenset(pair) for pair in [*stated, *(source.languages for source in sources)]}
    for code in found:
        first = next(other for other in codes if same_language(code, other))
        kin = [other for other in codes if same_language(first, other)]
        agree = all(same_language(*two) and frozenset(two) not in told_apart for two in combinations(kin, 2))
        chosen[code] = kin[0] if agree and code not in given else code
    return [source._replace(languages=tuple(chosen[code] for code in source.languages)) for source in sources]
