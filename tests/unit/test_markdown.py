import random
import re
from collections import Counter

import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.tasklists import tasklists_plugin

from documents import DOCUMENTS, answered, scrambled, through, translated
from fairseq_cmpt.formats.endings import open_document
from scripted import babbling, scripted

PARSER = MarkdownIt().enable(["table", "strikethrough"]).use(front_matter_plugin).use(tasklists_plugin)
PARSER.use(footnote_plugin, inline=False, move_to_end=False)


def structure(text):
    """The blocks in order, each with a count of its inline elements, as another parser finds them."""

    def elements(tokens):
        for token in tokens or ():
            if token.type not in ("text", "softbreak"):
                name = token.content if token.type in ("code_inline", "html_inline") else token.tag or token.type
                name = re.sub(' alt="[^"]*"', "", name)
                yield name.strip("</>").replace("del", "s"), token.attrs.get("href") or token.attrs.get("src")
            yield from elements(token.children)

    return [
        (token.type, token.tag, token.content if token.tag == "code" else "", Counter(elements(token.children)))
        for token in PARSER.parse(text)
    ]


def test_keys_code_emphasis_marks_and_labels_stay():
    page = (DOCUMENTS / "page.md").read_text()
    words = ("Network settings", "See ", "the manual", " and the note", "Old password", "Restart the computer")
    expected = page
    for one in words:
        expected = expected.replace(one, one.upper())
    assert translated(page, "page.md")[1] == expected


# Each is a translation into capitals. In small letters it is its own source.
@pytest.mark.parametrize(
    "expected",
    [
        "# ONE {#one}\n\nTWO\n===\n\n## 1. THREE ##\n\n    code\n\n~~~ sh\ncode\n~~~\n***\n",
        "- [x] ONE\n- [ ] TWO\n  1. THREE\n\n     FOUR\n\n> > FIVE  \n> > SIX\\\n> > SEVEN\n",
        "| ONE | `a\\|b` TWO |\n|:--|--:|\n| - | THREE &#124; FOUR |\n",
        '![ONE](a.png "t") [TWO](<b c>) <https://a.org> [![THREE](c.png)](d) [](e) $x_1$ FOUR[^a]\n\n[^a]: FIVE\n',
        "*ONE* __TWO__ ***THREE*** ~~FOUR~~ <b>FIVE</b><!-- c --> SIX_SEVEN [8] 2 * 3 & 4 < 5\n",
        '<p align="center">\n  <img alt="ONE" src="a.png"> TWO\n</p>\n\n<!--\nc\n-->',
        "> <div>\n> THREE\n> </div>\n",
        "\ufeff---\r\nlayout: post\r\ntitle: 'ONE'  # c\r\ntags: [a]\r\n---\r\n\r\nTWO\r\n\r\n---\r\nTHREE\r\n---\r\n",
        '+++\ntitle = "a"\n+++\nONE\n$$\nx\n$$\nTWO\n',
        ":::tip\nONE\n:::\n\n!!! note\n    TWO\n\n{% include a.html %}\nTHREE\n{: .wide }\n\n\\* FOUR\n",
        '!!! tip "a"\n\n    ONE\n\n    ???+ note\n        TWO\n\n            code\n',
        '=== "b"\n\n    THREE\n\n```\n!!! a b\n```\n\n<div>FOUR<pre>\n!!! note\n: c\n</pre></div>\n',
        "ONE\n: TWO\n\nTHREE\n:   FOUR\n\n*[html]: hyper text\n",
        '<div translate="no">\n\na\n\n- b\n\n<div>c\n\nd\n\n</div>\n\ne\n\n</div>\nONE\n\nTWO\n',
        '<section class="notranslate">\n\n<div translate="yes">\n\nONE\n\n</div>\n\na </section>\n\nTWO\n',
    ],
)
def test_only_text_changes(expected):
    assert translated(expected.lower(), "a.md")[1] == expected


def test_a_wrapped_paragraph_is_one_segment():
    page = "> Delete the\n> *selected\n> file*?\n\n- 删除\n  文件\n\nཡིག་ཆ་\nབསུབ།\n"
    assert open_document(page.encode(), "a.md", "zh").segments == [
        (1, "Delete the <g1>selected file</g1>?"),
        (5, "删除文件"),
        (8, "ཡིག་ཆ་བསུབ།"),
    ]


def test_a_link_whose_words_are_its_label_keeps_its_address():
    page = "[guide], *[guide][]* ![guide]\n\n[guide]: https://a.org\n"
    assert translated(page, "a.md")[1].startswith("[GUIDE][guide], *[GUIDE][guide]* ![GUIDE][guide]\n")


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("the _red_ key", "按<g1>红</g1>键", "按*红*键"),
        ("**Note:** go", "<g1>注意：</g1>走", "**注意**：走"),
        ("**file** gone", "<g1>ཡིག་ཆ་</g1>བསུབ།", "**ཡིག་ཆ**་བསུབ།"),
        ("a **b**", "看<g1>《书》</g1>吧", "看<strong>《书》</strong>吧"),
        ("a **b** c", "看<g1> 书 </g1>吧", "看 **书** 吧"),
        ("One", "1. 一 *二*", "1\\. 一 \\*二\\*"),
    ],
)
def test_emphasis_is_spelt_so_that_it_holds_in_any_script(source, translation, expected):
    assert answered(source, "a.md", translation).text == expected


def test_attributes_of_inline_html_are_translated():
    page = '| <a href="b" title="see"><img src="a.png" alt="a map"></a> here |\n|-|\n'
    filled = answered(page, "a.md", '在<a href="b" title="see"><img src="a.png" alt="a map"></a>', "看", '"地|图"')
    assert filled.text == '| 在<a href="b" title="看"><img src="a.png" alt="&#34;地&#124;图&#34;"></a> |\n|-|\n'


def test_an_attribute_list_moves_with_its_image():
    assert (
        answered("![map](a.png){ width=50% } here", "a.md", "在<g1>图</g1>里").text == "在![图](a.png){ width=50% }里"
    )


def test_a_translation_that_loses_a_tag_is_left_out_and_listed():
    filled = answered("a `b`\n\nc", "a.md", "甲", "丙")
    assert filled.text == "a `b`\n\n丙"
    assert [[doubt.kind for doubt in result.doubts] for result in filled.results] == [["markup"], []]


def test_front_matter_declares_the_language_where_it_has_the_keys():
    assert translated("---\nlang: en-US\ndir: ltr\n---\n", "a.md", to="ug")[1] == "---\nlang: ug\ndir: rtl\n---\n"


def test_what_site_generators_read_comes_through_a_translator():
    kept = [
        "{{ page.a_b | c }}",
        "[[Main page]]",
        "[^9]",
        "[open][a.b]",
        ":smile:",
        "<kbd>open</kbd>",
        "http://a.org/~b",
    ]
    for one in kept:
        text = through(scripted(lambda source: source.replace("Delete", "删除")), f"Delete {one}", "a.md").text
        assert "删除" in text and one in text


def random_page(rng):
    inline = [
        "open",
        "the file",
        "*red*",
        "__big__",
        "`a|b`",
        "[see](u)",
        "[guide]",
        "![art](p.png)",
        "x[^1]",
        "~~old~~",
        'a <img alt="art">',
    ]
    blocks = [
        "{}\n{}",
        "# {}",
        "{}\n---",
        "- {}\n  {}\n- [ ] {}",
        "> {}  \n> {}",
        "1. {}",
        "```\n{}\n```",
        "<p>open</p>",
    ]

    def line():
        return " ".join(rng.choices(inline, k=rng.randint(1, 4)))

    parts = [one.format(line(), line(), line()) for one in rng.choices(blocks, k=4)]
    table = f"| {line()} | b |\n|---|---|\n| c | {line()} |".replace("a|b", "a\\|b")
    return "\n\n".join(["---\ntitle: open\n---", *parts, table, "[guide]: u", f"[^1]: {line()}\n"])


def test_a_model_that_copies_gives_an_equal_page():
    rng, translator = random.Random(1), scripted(str, targets=("en",))
    for page in (random_page(rng) for _ in range(20)):
        assert through(translator, page, "a.md", "en").text == page
        assert structure(translated(page, "a.md")[1].lower()) == structure(page)


def test_any_translation_keeps_the_structure():
    rng, translator, left_out = random.Random(1), babbling(), Counter()
    for seed in range(150):
        page = random_page(rng)
        for filled in [scrambled(page, "a.md", seed), *([through(translator, page, "a.md")] if seed < 10 else [])]:
            assert structure(filled.text) == structure(page), filled.text
            left_out.update(any(doubt.kind == "markup" for doubt in result.doubts) for result in filled.results)
    assert left_out[True] < 0.02 * left_out[False]
