import textwrap

import pytest

from documents import DOCUMENTS, translated


def test_a_wrapped_paragraph_translates_as_the_unwrapped_one():
    text, line = (DOCUMENTS / "wrapped.txt").read_text(), "Are you sure you want to delete the selected file?"
    assert translated(text, "a.txt", reflow=True) == ([line, line], f"{line.upper()}\n\n{line.upper()}\n")
    assert len(translated(text, "a.txt")[0]) == 3


@pytest.mark.parametrize(
    "paragraph",
    [
        "A well-known tool, which Mr Lin made in May 2021, opens all files. It is free. Ask for a copy of it.",
        "我们春天在山下种了青稞（一种大麦），都记在Linux里。我姐姐养了两只白色山羊，“很好”。",
        "ཡིག་ཆ་འདི་བསུབ་དགོས་སམ། སྤྱི་ལོ་ཟླ་བ་གསུམ་པའི་ཚེས་སོ། །ཁྱེད་ཀྱིས་ཡིག་ཆ་ཁ་ཕྱེ་ནས་བལྟ་དགོས། དེ་ནས་བསུབ།",
        "بۇ ھۆججەتنى ئۆچۈرۈشنى خالامسىز؟ ئالدى بىلەن ھۆججەتنى ئېچىڭ، ئاندىن كۆزنەكنى تاقاڭ.",
        "ᠮᠣᠩᠭᠣᠯ\u202fᠤᠨ ᠪᠢᠴᠢᠭ\u202fᠢ ᠰᠤᠷᠤᠨ\u180eᠠ᠂ ᠲᠡᠷᠡ ᠨᠣᠮ\u202fᠢ ᠤᠩᠰᠢᠨ\u180eᠠ᠃ ᠪᠢ ᠭᠡᠷ\u202fᠲᠦ ᠪᠠᠶᠢᠨ\u180eᠠ᠃",
    ],
    ids=["en", "zh", "bo", "ug", "mn"],
)
@pytest.mark.parametrize("width", [20, 27, 33])
def test_each_script_is_joined_as_it_was_written(paragraph, width):
    assert translated("\r\n".join(textwrap.wrap(paragraph, width)), "a.txt", reflow=True)[0] == [paragraph]


def test_headings_lists_and_indented_paragraphs_stay_apart():
    text = """\
Title
=====
Short heading
The first paragraph runs over more than one
line of text, and lists these two things:
- an item that is long enough to be wrapped
  Onto a second line
2) another item, which is also long enough
to be wrapped, though it has no indent
    An indented line begins a paragraph, as
It does in most books.

　　第一段写到了这一行的最末尾，
还有一些字也写到了这一行的末尾。
　　第二段也写到了这一行的末尾。
一、第一项也写到了这一行的末尾
（二）第二项
"""
    sources, filled = translated(text, "a.txt", reflow=True)
    assert [one[:5] for one in sources] == [
        *("Title", "Short", "The f", "- an ", "2) an", "An in", "第一段写到", "第二段也写", "一、第一项", "（二）第二")
    ]
    assert "TITLE\n=====\n" in filled and "\n    AN INDENTED" in filled


def test_a_dash_inside_a_sentence_begins_no_item():
    text = "ئۇ بىزگە ئاز\n- تولا پۇل بەردى.\n\nList\n- the first item\n- the second item\n"
    expected = ["ئۇ بىزگە ئاز - تولا پۇل بەردى.", "List", "- the first item", "- the second item"]
    assert translated(text, "a.txt", reflow=True)[0] == expected
