import random
import struct
import tracemalloc
from io import BytesIO
from zipfile import ZIP_BZIP2, ZipFile

import pytest

from fairseq_cmpt.formats import archives
from fairseq_cmpt.support.errors import UserError
from office_files import docx, epub, odt, paragraph, pptx, run, translated, unzipped, xlsx, zipped

BODY = "word/document.xml"
GOOD = docx(paragraph(run("tea")))
SAMPLES = {
    "a.docx": GOOD,
    "a.pptx": pptx(""),
    "a.odt": odt(""),
    "a.epub": epub("<p>tea</p>"),
    "a.xlsx": xlsx([["tea"]]),
}


def changed(content, **parts):
    return zipped(unzipped(content) | parts)


def refusal(content, name="a.docx"):
    with pytest.raises(UserError, match=f"^{name} ") as error:
        translated(content, name)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_cannot_be_opened_gets_one_line(name):
    assert "old or encrypted Office file" in refusal(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), name)
    assert "a PDF" in refusal(b"%PDF-1.7", name)
    assert "empty" in refusal(b"", name)
    assert "damaged" in refusal(SAMPLES[name][:-40], name)
    assert "wrong ending" in refusal(SAMPLES["a.pptx" if name == "a.docx" else "a.docx"], name)


@pytest.mark.parametrize("name", SAMPLES)
def test_random_damage_is_refused_or_harmless(name):
    rng, parts = random.Random(0), unzipped(SAMPLES[name])
    for _ in range(60):
        content, part = bytearray(SAMPLES[name]), rng.choice(list(parts))
        content[rng.randrange(len(content))] = rng.randrange(256)
        cut = rng.randrange(len(parts[part]))
        for damaged in (bytes(content), zipped(parts | {part: parts[part][:cut] + parts[part][cut + 1 :]})):
            try:
                translated(damaged, name)
            except UserError as error:
                assert "\n" not in str(error)


def test_encryption_is_named():
    locked = bytearray(GOOD)
    locked[GOOD.index(b"PK\1\2") + 8] |= 1  # the first member's flag
    assert "is encrypted" in refusal(bytes(locked))
    manifest = {"META-INF/manifest.xml": "<m><encryption-data/></m>", "content.xml": b"\x8f\x02"}
    assert "is encrypted" in refusal(changed(odt(""), **manifest), "a.odt")
    rights = {"META-INF/encryption.xml": "<encryption><KeyInfo/></encryption>", "book/part 0.xhtml": b"\x8f\x02"}
    assert "is encrypted" in refusal(changed(epub(""), **rights), "a.epub")


def test_an_archive_that_expands_too_far_is_never_unpacked(monkeypatch):
    bomb = changed(GOOD, **{BODY: bytes(40_000_000)})
    size = struct.pack("<I", 40_000_000)
    with ZipFile(other := BytesIO(), "w", ZIP_BZIP2) as archive:  # whose unpacking cannot be bounded
        archive.writestr(BODY, "<a/>")
    tracemalloc.start()
    assert "over 200 times its size" in refusal(bomb)
    assert "damaged" in refusal(bomb.replace(size, struct.pack("<I", 100)))  # it understates its size
    assert "compression" in refusal(other.getvalue())
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 30_000_000)
    assert "unpacks to over 30 MB" in refusal(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


def test_no_entity_is_expanded(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    for definition in ('"secret"', f'SYSTEM "{secret.as_uri()}"'):
        part = unzipped(GOOD)[BODY].decode().replace("tea", "&e;")
        part = part.replace("?>", f"?><!DOCTYPE document [<!ENTITY e {definition}>]>")
        assert "declares XML entities" in refusal(changed(GOOD, **{BODY: part}))
