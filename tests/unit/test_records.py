from pathlib import Path

import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.saved.records import history_of_model, read_history, read_report, read_scores

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("format", ["format1", "format2", "format3"])
def test_a_data_folder_of_any_format_has_a_report_and_a_history(format):
    data = DataFolder(STORED / format / "data")
    texts = read_report(data.path)["texts"]
    assert texts and all("train" in text["pieces"] for text in texts.values())
    language, text = data.all_text("train")[0]
    history = read_history(data.path)
    assert history.splits_of([language], [data.tokenizer.decode(text[0])]) == ["train"]
    assert history.splits_of([language], ["never written"]) == [None]
    assert "texts" not in read_report(STORED / format / "nli_data")


def test_format_2_has_a_history_but_must_be_scored_again():
    run = STORED / "format2" / "finished"
    assert history_of_model(run / "model")
    assert (run / "test" / "scores.json").exists() and read_scores(run / "test") is None
