"""File handles and mappings, of which Linux allows few and Windows removes none."""

import sys
import time

import numpy as np
import psutil
import pytest

from fairseq_cmpt.support import programs
from fairseq_cmpt.text.indexed import IndexedText
from fairseq_cmpt.translation.mining import StoredVectors, embed_file
from helpers import ROOT, write


def test_many_texts_take_few_file_handles(tmp_path):
    stored, texts = ROOT / "tests/stored/format1/data/valid.bo-zh.zh", []
    before = psutil.Process().num_fds()
    for number in range(1100):
        for ending in ("bin", "idx"):
            (tmp_path / f"{number}.{ending}").symlink_to(f"{stored}.{ending}")
        texts.append(IndexedText(tmp_path / str(number)))
    assert [text[3] for text in texts * 2] == [IndexedText(stored)[3]] * 2200
    assert psutil.Process().num_fds() - before < 200


def test_stored_vectors_leave_no_file_mapped(tmp_path):
    def embed(lines):
        return np.array([[len(line), 1] for line in lines]).reshape(-1, 2)

    store = tmp_path / "vectors.npy"
    assert embed_file(embed, write(tmp_path / "text", ["a", "bb", "ccc"]), "utf-8", store) == 3
    rows = (vectors := StoredVectors(store, 2))[1:9]
    assert str(store) not in [mapping.path for mapping in psutil.Process().memory_maps()]
    assert (rows.tolist(), len(vectors)) == ([[2, 1]], 2)


CHILD = """
import signal, sys, time
from fairseq_cmpt.support.programs import end_with_launcher
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
end_with_launcher()
print("ready", flush=True)
while True:
    time.sleep(0.02)
"""


def test_without_signals_an_interrupted_child_still_saves(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_HAS_SIGNALS", False)
    log = tmp_path / "log"
    with pytest.raises(KeyboardInterrupt), programs.running([sys.executable, "-c", CHILD], log) as process:
        process.terminate = process.kill  # as on Windows
        while process.poll() is None and not log.read_text():
            time.sleep(0.02)
        raise KeyboardInterrupt
    assert log.read_text().split() == ["ready", "saved"]
