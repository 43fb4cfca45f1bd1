"""Translates a document in memory, with a function or a scripted translator in the model's place."""

import random
import re
from pathlib import Path

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.text.results import Handling, Result
from fairseq_cmpt.translation.files import fill
from fairseq_cmpt.translation.search import SearchOptions

DOCUMENTS = Path(__file__).parent / "inputs/documents"
_JUNK = [
    *"\\`*_~[]()<>{}|&#!$%:;,.?@=+-'\"/ 文件。ཀ་ېa1\t\n\x85\u2028\xa0🎉",
    *("**", "--", "-->", "```", "---", "===", "1. ", "- ", "# ", ": ", " #", "](x)", "[^1]", "[guide]", "[ ] ", "]]>"),
    *("&amp;", "<b>", "</string>", "<!--", "\\N", "\\n", "\\u00", "no", "null", "1e3", "2021-03-14", "\n\n", "  "),
]


def translated(text, name, change=str.upper, to="zh", **options):
    """`change` gets the text between the tags. Returns the segments' texts and the new document."""
    document = open_document(text.encode(), name, to, FileOptions(**options))
    sources = [segment.text for segment in document.segments]
    results = [Result(re.sub(r"(?:^|(?<=>))[^<]+", lambda words: change(words[0]), one), 0.0) for one in sources]
    return sources, document.filled(results).text


def answered(text, name, *answers, to="zh", **options):
    """The document with these translations of its segments."""
    document = open_document(text.encode(), name, to, FileOptions(**options))
    assert len(answers) == len(document.segments), document.segments
    return document.filled([Result(answer, 0.0) for answer in answers])


def through(translator, text, name, to="zh", **options):
    document = open_document(text.encode(), name, to, FileOptions(**options))
    return fill(translator, document, to, SearchOptions(), Handling())


def scrambled(text, name, seed, to="zh"):
    """The document from a model that writes anything at all around the tags, and puts the single ones anywhere."""
    rng, document = random.Random(seed), open_document(text.encode(), name, to)

    def junk():
        words = "".join(rng.choices(_JUNK, k=rng.randint(0, 3)) + ["文"] * rng.randint(0, 1) + rng.choices(_JUNK))
        return words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") if document.is_html else words

    def answer(source):
        tags = re.findall("<[^<>]*>" if document.is_html else r"</?[gx]\d+/?>", source)
        if tags and tags[-1].endswith("/>"):
            tags.insert(0, tags.pop())
        return "".join(junk() + "w" * tag.startswith("</") + tag for tag in tags) + junk()

    return document.filled([Result(answer(segment.text), 0.0) for segment in document.segments])
