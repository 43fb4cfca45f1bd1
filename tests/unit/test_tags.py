"""Paired tags go around the translation of their words."""

import pytest

from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS
from scripted import kinds, result_of, scripted


@pytest.mark.parametrize(
    ("source", "answers", "expected", "doubts"),
    [
        ("Delete <b>all</b> files", {"all": "全部", "Delete all files": "删除全部文件"}, "删除<b>全部</b>文件", []),
        ("Delete <b>all</b>", {"all": "全部", "Delete all": "清空", "Delete %1": "删除%1"}, "删除<b>全部</b>", []),
        ("<v Bob>Open the file", {"Open the file": "打开文件"}, "<v Bob>打开文件", []),
        ("<v.loud Bob Lin>Open</v>", {"Open": "打开"}, "<v.loud Bob Lin>打开</v>", []),
        ("<b>ཡིག་ཆ</b>་<i>ཡིག་ཆ</i>།", {"ཡིག་ཆ": "文件"}, "<b>文件</b> <i>文件</i>", []),
        ("<b>مارت</b>، <i>مارت</i>؟", {"مارت": "三月"}, "<b>三月</b>， <i>三月</i>？", []),
        ("༄༅། །<b>ཡིག་ཆ</b>", {"ཡིག་ཆ": "文件"}, "<b>文件</b>", []),
        (
            "Open **all** of ${a}/b.txt",
            {"all": "全部", "Open all of %1": "打开%1的全部"},
            "打开${a}/b.txt的**全部**",
            [],
        ),
    ],
)
def test_tags_come_through(source, answers, expected, doubts):
    result = result_of(scripted(answers, transforms=USUAL_TRANSFORMS), source)
    assert (result.text, kinds(result)) == (expected, doubts)


def test_html_is_read_and_written_as_html():
    translator = scripted({"Don't open": "别开 a<b & c"})
    assert result_of(translator, "<p>Don&#39;t\n open</p>", html=True).text == "<p>别开 a&lt;b &amp; c</p>"
