"""Translating through a third language."""

import pytest

import fairseq_cmpt
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from fairseq_cmpt.translation.search import SearchOptions
from helpers import STORED, run
from scripted import kinds, result_of, scripted

ALL = ("en", "zh", "bo", "ug")
BY_CHINESE = tuple(pair for other in ("en", "bo", "ug") for pair in ((other, "zh"), ("zh", other)))
ANSWERS = {
    **{"Delete files": "删除文件", "files": "文件", "Delete": "删除", "Delete %1": "删除%1", "Delete 45": "删除46"},
    **{
        "删除文件": ["ཡིག་ཆ་བསུབ་པ", "བསུབ་པ"],
        "文件": "ཡིག་ཆ",
        "删除": "བསུབ་པ",
        "删除%1": "%1 བསུབ་པ",
        "删除46": "46 བསུབ་པ",
    },
}


def by_chinese(directions=BY_CHINESE):
    return scripted(ANSWERS, transforms=USUAL_TRANSFORMS, sources=ALL, targets=ALL, directions=directions)


@pytest.mark.parametrize("source", ["en", None])
@pytest.mark.parametrize(
    ("text", "expected", "doubts"),
    [
        ("Delete files", "ཡིག་ཆ་བསུབ་པ", []),
        ("Delete {name}", "{name} བསུབ་པ", []),
        ("Delete <b>files</b>", "<b>ཡིག་ཆ</b>་བསུབ་པ", []),
        ("Delete 45", "46 བསུབ་པ", ["number"]),
    ],
)
def test_an_untrained_direction_goes_through_a_trained_language_with_its_spans_tags_and_doubts(
    text, expected, doubts, source
):
    result = result_of(by_chinese(), text, "bo", source=source)
    assert (result.text, kinds(result)) == (expected, doubts)


@pytest.mark.parametrize("directions", [BY_CHINESE, ()])
def test_each_line_takes_its_own_way(directions):
    translator, handling = by_chinese(directions), Handling(via=None if directions else "zh")
    results = translator.results(["Delete", "文件", "བསུབ་པ", "files"], "bo", handling=handling)
    assert [(one.text, kinds(one)) for one in results] == [
        *[("བསུབ་པ", []), ("ཡིག་ཆ", [])],
        *[("བསུབ་པ", ["in_target"]), ("ཡིག་ཆ", [])],
    ]


def test_via_is_taken_for_a_trained_direction_too_and_gives_the_nbest_of_its_second_step():
    translator = by_chinese((*BY_CHINESE, ("en", "bo")))
    (ranks,) = translator.translate(["Delete files"], "bo", SearchOptions(nbest=2), Handling("en", via="zh"))
    assert [one.text for one in ranks] == ANSWERS["删除文件"]
    assert result_of(translator, "Delete", "bo", source="en").text == ANSWERS["Delete"]
    with pytest.raises(UserError, match="unknown language 'fr'"):
        result_of(translator, "Delete", "bo", via="fr")


def test_terms_and_approved_translations_come_through_both_steps():
    assert result_of(by_chinese(), "Delete files", "bo", glossary={"files": "སྐར་མ"}).text == "སྐར་མ བསུབ་པ"
    result = result_of(by_chinese(), "Delete files", "bo", memory={"Delete files": "སྐར་མ།"})
    assert (result.text, kinds(result)) == ("སྐར་མ།", [])


def test_python_and_the_command_take_via(tmp_path):
    model = fairseq_cmpt.load(STORED / "format2/model")
    model.translator = by_chinese(directions=())
    assert model.translate("Delete files", "bo", via="zh") == "ཡིག་ཆ་བསུབ་པ"
    (tmp_path / "in.txt").write_text("Delete files\n")
    model.translate_file(tmp_path / "in.txt", tmp_path / "out.txt", "bo", via="zh")
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == "ཡིག་ཆ་བསུབ་པ\n"
    refused = run(f"cmpt translate {STORED}/format2/model --to zh --via fr --input {tmp_path}/in.txt", status=1)
    assert "unknown language 'fr'" in refused.stderr
