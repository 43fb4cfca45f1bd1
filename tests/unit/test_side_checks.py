"""The checks around a run's scores cost a large model no more than its test set does."""

import shutil

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.corpus.prepare import PrepareOptions
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.runs import evaluation
from fairseq_cmpt.runs.evaluation import score_once
from fairseq_cmpt.runs.forgetting import compare_with_start
from fairseq_cmpt.translation.translator import Translator

NLLB = NetworkConfig(256_206, 1024, StackConfig(12, 4096, 16), StackConfig(12, 4096, 16), pad=1)
TINY = NetworkConfig(16_000, 128, StackConfig(4, 256, 4), StackConfig(4, 256, 4), pad=1)


@pytest.mark.parametrize(("config", "scored", "lines"), [(NLLB, 3, 6), (NLLB, 2000, 2000), (TINY, 3, 1190)])
def test_the_lines_follow_the_size_of_the_network(config, scored, lines):
    assert evaluation.affordable_lines(config, scored) == lines


def test_a_large_model_translates_few_lines_beside_its_test_set(model, data, monkeypatch, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    shutil.copytree(data, tmp_path / "data")
    (tmp_path / ".cmpt-files.json").write_text('{"kind": "run folder", "files": []}')
    monkeypatch.setattr(evaluation, "_WORK", 1)
    asked, best = [], Translator.best

    def watched(self, lines, to, options, source):
        asked.append((len(lines), options.beam))
        return best(self, lines, to, options, source)

    monkeypatch.setattr(Translator, "best", watched)
    score_once(tmp_path, [("bo", "zh")], "test", "cpu")
    assert [lines for lines, _ in asked] == [13, 13] == [len(DataFolder(data).parallel("test", ("bo", "zh"))[0])] * 2
    asked.clear()
    compare_with_start(tmp_path, model, [data], PrepareOptions(), [("bo", "zh")], "test", "cpu")
    assert set(asked) == {(13, 1), (20, 1)}
