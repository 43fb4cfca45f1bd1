"""An update's data folder: the old run's, with the corrections at the end of its training text."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from fairseq_cmpt.corpus.cleaning import HeldOut
from fairseq_cmpt.corpus.data_folder import EARLIER_CORRECTIONS, NEW_CORRECTIONS, TAUGHT, DataFolder
from fairseq_cmpt.corpus.history import sentence_key
from fairseq_cmpt.corpus.report import REPORT_FILE
from fairseq_cmpt.formats.rows import Row
from fairseq_cmpt.runs.updating.corrections import Correction
from fairseq_cmpt.saved.records import read_history, read_report
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.ownership import DATA, record_of
from fairseq_cmpt.support.storage import new_folder, write_json
from fairseq_cmpt.text.indexed import write_sentences
from fairseq_cmpt.text.languages import Direction, is_wrong_script
from fairseq_cmpt.text.normalization import normalize
from fairseq_cmpt.text.punctuation import CLOSING, QUESTION_MARKS
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import transform_for_training
from fairseq_cmpt.text.vocabulary_growth import grow

logger = logging.getLogger(__name__)

_NAMED_PLACES = 5
_HELD_OUT = "they share a sentence with the valid or test set, which must stay unseen; --memory can serve them"

Ids = tuple[list[int], ...]  # of each side of a pair


def write_corrected(
    old: Path, out: Path, corrections: Sequence[Correction], max_length: int, synthetic: Path, is_learnt: bool
) -> None:
    """Writes `out` from the data folder `old`. Unless `is_learnt`, the last corrections there still count as new."""
    data, report, history = DataFolder(old), read_report(old), read_history(old)
    splits = [(split, pair) for split in ("valid", "test") for pair in data.pairs(split)]
    texts = {(split, pair): _as_read(data.held_out_text(split, pair), data.tokenizer) for split, pair in splits}
    held_out = HeldOut(history)
    for (split, pair), rows in texts.items():
        held_out.add(split, pair, rows)
    tokenizer, usable = _usable(corrections, data.tokenizer, held_out, max_length)
    for language, text in chain.from_iterable(zip(one.direction, one.row, strict=True) for one in usable):
        history.add("train", language, [normalize(text, tokenizer.normalization)])

    record = record_of(old)
    assert record
    with new_folder(out, DATA, overwrite=True) as folder:
        binarised = (path for place in (synthetic, old) for name in ("*.bin", "*.idx") for path in place.glob(name))
        copies = {name: old / name for name in record.files} | {path.name: path for path in binarised}
        for name, path in copies.items():  # not linked, as writing to a link would change the old run
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, folder / name)
        tokenizer.save(folder)
        for (split, pair), rows in texts.items() if tokenizer != data.tokenizer else ():
            _write(folder, split, pair, [_encoded(row, pair, tokenizer) for row in rows], tokenizer)
        for pair in data.pairs("train"):
            own = [one for one in usable if {*one.direction} == {*pair}]
            _correct(DataFolder(folder), pair, own, report, is_learnt)
        DataFolder(folder).save_lexicons()
        history.save(folder)
        report["vocabulary"] = {"size": len(tokenizer), "fingerprint": tokenizer.fingerprint}
        write_json(folder / REPORT_FILE, report)


def _usable(
    corrections: Sequence[Correction], tokenizer: Tokenizer, held_out: HeldOut, max_length: int
) -> tuple[Tokenizer, list[Correction]]:
    """Returns the corrections to learn, and a vocabulary that spells them. Warns of all the others."""
    left_out, latest = defaultdict(list), dict[tuple[Direction, str], Correction]()
    for one in corrections:
        row = _for_training(one.row, tokenizer)
        if any(map(is_wrong_script, one.row, one.direction)):
            left_out["a side is not in its language's script"].append(one.place)
        elif held_out.fault(one.direction, one.row) or held_out.fault(one.direction, row):
            left_out[_HELD_OUT].append(one.place)
        else:
            if (earlier := latest.get((one.direction, row[0]))) and earlier.row != one.row:
                left_out["a later row corrects the same source"].append(earlier.place)
            latest[one.direction, row[0]] = one
    samples = defaultdict(list)
    for one in latest.values():
        for language, text in zip(one.direction, one.row, strict=True):
            samples[language].append(normalize(text, tokenizer.normalization))
    tokenizer, usable = grow(tokenizer, samples, max_byte_share=0), []
    for one in latest.values():
        if max(map(len, _encoded(_for_training(one.row, tokenizer), one.direction, tokenizer))) > max_length:
            left_out[f"they have over {max_length} pieces; split them into sentences"].append(one.place)
        else:
            usable.append(one)
    for reason, places in left_out.items():
        named = ", ".join(places[:_NAMED_PLACES]) + ", ..." * (len(places) > _NAMED_PLACES)
        logger.warning("%s of the corrections are not learnt (%s): %s", f"{len(places):,}", named, reason)
    if not usable:
        raise UserError(f"no correction is left to learn: {next(iter(left_out))}")
    return tokenizer, usable


def _correct(
    data: DataFolder, pair: Direction, corrections: Sequence[Correction], report: dict[str, Any], is_learnt: bool
) -> None:
    """Rewrites one pair's training text, and its counts in `report`."""
    text, tokenizer = report["texts"]["-".join(pair)], data.tokenizer
    renamed = {NEW_CORRECTIONS: EARLIER_CORRECTIONS} if is_learnt else {}
    parts = [renamed.get(part, part) for part, lines in text["splits"]["train"] for _ in range(lines)]
    if corrections:
        rows = _rows(data, "train", pair)
        parts = [*parts, *["other"] * len(rows)][: len(rows)]  # fairseq-preprocess may have replaced the text
        replaced, known = _replaced(rows, pair, corrections, tokenizer, parts)
        added = [_for_training(one.row, tokenizer)[:: 1 if one.direction == pair else -1] for one in corrections]
        # A reviewed catalogue, or a file that grows each week, repeats many pairs. They must not crowd out the rest.
        repeated = known if is_learnt and set(added) - known else set()
        entries = [entry for place, entry in enumerate(zip(parts, rows, strict=True)) if place not in replaced]
        entries += [
            (EARLIER_CORRECTIONS if row in repeated else NEW_CORRECTIONS, _encoded(row, pair, tokenizer))
            for row in added
        ]
        entries.sort(key=lambda entry: (entry[0] == NEW_CORRECTIONS, entry[0] == EARLIER_CORRECTIONS))
        parts, rows = [part for part, _ in entries], [ids for _, ids in entries]
        _write(data.path, "train", pair, rows, tokenizer)
        text["pieces"]["train"] = sum(map(len, chain.from_iterable(rows)))
        for language, side in zip(pair, zip(*rows, strict=True), strict=True):
            report["languages"][language]["longest"] = max(report["languages"][language]["longest"], *map(len, side))
        counts = (f"{count:,}" for count in (len(added), len(set(added) & known), len(replaced)))
        logger.info(
            "%s: corrections: %s, of which the data had %s; pairs that they replace: %s", "-".join(pair), *counts
        )
    text["splits"]["train"] = [(part, len(list(rows_of_part))) for part, rows_of_part in groupby(parts)]
    for direction in {one.direction for one in corrections} & {*data.pairs(TAUGHT)}:
        taught = _rows(data, TAUGHT, direction)
        replaced, _ = _replaced(taught, direction, corrections, tokenizer, [TAUGHT] * len(taught))
        if kept := [ids for place, ids in enumerate(taught) if place not in replaced]:
            _write(data.path, TAUGHT, direction, kept, tokenizer)


def _replaced(
    rows: Sequence[Ids], pair: Direction, corrections: Sequence[Correction], tokenizer: Tokenizer, parts: Sequence[str]
) -> tuple[set[int], set[Row]]:
    """Returns the places of the rows whose source is corrected, and their text.

    An earlier correction yields only to one of the very same source.
    """
    places = set()
    for side, language in enumerate(pair):
        sources = {_for_training(one.row, tokenizer)[0] for one in corrections if one.direction[0] == language}
        keys = set(map(source_key, sources))
        for place, source in enumerate(tokenizer.decode(ids[side]) for ids in rows) if sources else ():
            is_corrected = parts[place] in (EARLIER_CORRECTIONS, NEW_CORRECTIONS)
            if source in sources or (not is_corrected and source_key(source) in keys):
                places.add(place)
    return places, {tuple(map(tokenizer.decode, rows[place])) for place in places}


def source_key(source: str) -> tuple[str, bool]:
    """Case and end punctuation do not matter, except that a question is another sentence."""
    return sentence_key(source), source.rstrip(f" {CLOSING}").endswith(QUESTION_MARKS)


def _rows(data: DataFolder, split: str, pair: Direction) -> list[Ids]:
    return list(zip(*filter(None, data.parallel(split, pair)), strict=True))


def _as_read(sides: Sequence[Sequence[str]], tokenizer: Tokenizer) -> list[Row]:
    return [tuple(transform_for_training(row, tokenizer.transforms)) for row in zip(*sides, strict=True)]


def _for_training(row: Row, tokenizer: Tokenizer) -> Row:
    normalised = [normalize(text.strip(), tokenizer.normalization) for text in row]
    return tuple(transform_for_training(normalised, tokenizer.transforms))


def _encoded(row: Row, pair: Direction, tokenizer: Tokenizer) -> Ids:
    return tuple(tokenizer.for_language(language).encode(text) for language, text in zip(pair, row, strict=True))


def _write(folder: Path, split: str, pair: Direction, rows: Sequence[Ids], tokenizer: Tokenizer) -> None:
    for side, language in enumerate(pair):
        write_sentences(folder / f"{split}.{'-'.join(pair)}.{language}", (ids[side] for ids in rows), tokenizer.eos)
