"""Short texts in two languages, and reading a corpus as `cmpt prepare` does."""

from pathlib import Path
from tempfile import TemporaryDirectory

from fairseq_cmpt.corpus.guessing import ReadOptions
from fairseq_cmpt.corpus.manifest import write_manifest
from fairseq_cmpt.corpus.sources import find_sources
from fairseq_cmpt.text.languages import parse_direction, parse_directions
from helpers import INPUTS, lines_of

READING = INPUTS / "reading"
EN, ZH = lines_of("reading/story-en.txt"), lines_of("reading/story-zh.txt")
STORY = list(zip(EN, ZH, strict=True))
ANIMALS = list(zip(*(lines_of(f"reading/sidecar/train.en-de.{side}") for side in ("en", "de")), strict=True))
TABBED = list(map("\t".join, STORY))


def read(*paths, pair=None, directions=None, **options):
    """The rows of each split and pair. The manifest must hold all that was guessed."""
    options = ReadOptions(pair=pair and parse_direction(pair), **options)
    texts, sources = {}, find_sources(paths, options, parse_directions(directions) if directions else ())
    with TemporaryDirectory() as folder:
        write_manifest(sources, manifest := Path(folder, "manifest.yaml"))
        assert find_sources([manifest], ReadOptions()) == sources
    for source in sources:
        source.survey()
        texts.setdefault(f"{source.split}.{'-'.join(source.languages)}", []).extend(row for _, row in source.rows())
    return texts
