"""A shad may end a clause or a sentence, and no clause is lost either way."""

import pytest

from scripted import result_of, scripted


def test_tibetan_clauses_stay_together_only_if_the_translation_has_them_all():
    clauses = {"ཡིག་ཆ།": "文件", "བསུབ་པ།": "删除"}
    for whole, expected in {"文件：删除": "文件：删除", "文件、删除": "文件、删除", "删除": "文件，删除"}.items():
        assert result_of(scripted(clauses | {"ཡིག་ཆ། བསུབ་པ།": whole}), "ཡིག་ཆ། བསུབ་པ།").text == expected


@pytest.mark.parametrize("tail", ["2", " 45", " %1", " [%1] %2"])
def test_what_follows_a_shad_is_no_clause_without_words(tail):
    assert result_of(scripted(lambda _: f"文件{tail}"), f"ཡིག་ཆ།{tail}").text == f"文件{tail}"


def test_a_shad_after_a_final_verb_becomes_a_full_stop():
    assert result_of(scripted({"ཡིག་ཆ་ཡིན།": "文件", "བསུབ་པ།": "删除"}), "ཡིག་ཆ་ཡིན། བསུབ་པ།").text == "文件。删除"


def test_a_sentence_that_lacks_a_clause_is_redone_before_anything_else_is_tried():
    translator = scripted({"ཡིག་ཆ། བསུབ་པ་45": "删除", "ཡིག་ཆ།": "文件", "བསུབ་པ་45": "删除45"})
    assert result_of(translator, "ཡིག་ཆ། བསུབ་པ་45").text == "文件，删除45"
    assert len(translator.engine.seen) == 3
