from io import BytesIO

import pytest
from openpyxl import load_workbook

from fairseq_cmpt.formats.documents import FileOptions
from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.results import Result
from office_files import select, translated, unzipped, xlsx

FORMULA = '<s:c t="str"><s:f>B3&amp;" more"</s:f><s:v>tea more</s:v></s:c>'
ROWS = [["Our prices"], ["key", "Name", "price"], ["tea", "tea", 3], ["sum", FORMULA, 4], ["salt", "fine\nsalt", None]]


def values(filled, sheet=0):
    return [list(row) for row in load_workbook(BytesIO(filled.data)).worksheets[sheet].values]


@pytest.mark.parametrize("columns", ["Name", " name ", ["NAME"]])
def test_only_the_cells_under_a_heading_change(columns):
    content = xlsx(ROWS, [["other", "sheet"], ["tea", "tea"]])
    _, filled = translated(content, "a.xlsx", columns=columns)
    assert values(filled)[1:] == [
        ["key", "Name", "price"],
        ["tea", "TEA", 3],
        ["sum", '=B3&" more"', 4],
        ["salt", "FINE\nSALT", None],
    ]
    before, after = unzipped(content), unzipped(filled.data)
    assert [name for name in before if before[name] != after[name]] == ["xl/sheet1.xml", "xl/sharedStrings.xml"]


@pytest.mark.parametrize("columns", ["B", "b", "2", [2]])
def test_a_letter_or_a_number_is_a_whole_column(columns):
    assert translated(xlsx(ROWS), "a.xlsx", columns=columns)[0] == ["Name", "tea", 'fine<br n="1"/>salt']


def test_without_columns_a_workbook_is_translated_whole_but_for_a_tables_headings():
    _, filled = translated(xlsx(ROWS, table="A2:B5"), "a.xlsx", to="ug")
    assert values(filled)[:3] == [["OUR PRICES", None, None], ["key", "Name", "PRICE"], ["TEA", "TEA", 3]]
    assert select(filled, "xl/sheet1.xml", "//@rightToLeft") == ["1"]


def test_rich_and_inline_text_keep_their_form_and_never_become_formulas():
    rich = "<s:r><s:t>Green </s:t></s:r><s:r><s:rPr><s:b/></s:rPr><s:t>tea</s:t></s:r>"
    content = xlsx([[rich, '<s:c t="inlineStr"><s:is><s:t>salt</s:t></s:is></s:c>', '<s:c t="str"><s:v>a</s:v></s:c>']])
    _, filled = translated(content, "a.xlsx", ["<g1>Thé</g1> vert", "=1+1", "un"])
    assert select(filled, "xl/sharedStrings.xml", "//s:si[2]/s:r[s:rPr/s:b]//text()") == ["Thé"]
    cells = load_workbook(BytesIO(filled.data)).active[1]
    assert [(cell.value, cell.data_type) for cell in cells] == [("Thé vert", "s"), ("=1+1", "s"), ("un", "s")]


@pytest.mark.parametrize(
    ("table", "right"),
    [
        ("id,text\r\na,tea\r\n\r\nb, salt \r\n", "id,text\r\na,TEA\r\n\r\nb, SALT \r\n"),
        ("id;text\na;tea, hot\nb;1,5 cups", "id;text\na;TEA, HOT\nb;1,5 CUPS"),
        ('"id","text"\n"a","say ""hi""\nnow"\n', '"id","text"\n"a","SAY ""HI""\nNOW"\n'),
        ("\ufeffsep=;\nid;text\na;tea\n", "\ufeffsep=;\nid;text\na;TEA\n"),
        ("My text\n\nid,Text,note\na,tea\n,,\nb,salt,fine\n", "My text\n\nid,Text,note\na,TEA\n,,\nb,SALT,fine\n"),
        ('id\ttext\na\t"hi" he said\n', 'id\ttext\na\t"HI" HE SAID\n'),
        ("id,text\ra,tea\rb,=sum(a1)\rc,@sum(a1)\rd,true", "id,text\ra,TEA\rb,=sum(a1)\rc,@sum(a1)\rd,true"),
    ],
)
def test_a_csv_file_changes_only_inside_its_cells(table, right):
    assert translated(table.encode(), "a.csv", str.upper, columns="text")[1].text == right


def test_a_translation_is_quoted_as_needed_and_never_becomes_a_formula():
    _, filled = translated(b"a\nb\nc\nd\n", "a.csv", ["x,y", 'a "b"', "=1+1", "-cmd|x"])
    assert filled.text == '"x,y"\n"a ""b"""\n\'=1+1\n\'-cmd|x\n'


def test_a_table_in_another_encoding_becomes_utf_8_that_excel_knows():
    document = open_document("茶\n".encode("gbk"), "a.csv", "bo", FileOptions("gbk"))
    assert document.filled([Result("ཇ", 0.0)]).data == "ཇ\n".encode("utf-8-sig")


def test_several_columns_and_a_heading_with_a_comma():
    table = b'id,"size, unit",text\na,big,tea\n'
    assert translated(table, "a.csv", columns="text,1")[0] == ["id", "a", "tea"]
    assert translated(table, "a.csv", columns="size, unit")[0] == ["big"]


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ("id,text\na,tea\n", "", "has 2 columns; give --columns .* it has id, text$"),
        ("id,text\na,tea\n", "zh", "has no text in a column zh; .* it has id, text$"),
        ("id,text\na,tea\n", "3", "has no text in a column 3"),
        ('id,text\na,"one\ntwo"\nb,tea, hot\n', "text", "line 4: this row does not fit the table's 2 columns"),
        ('id,text\na,"tea\nb,salt\n', "text", "line 2: .* quotation marks"),
    ],
)
def test_a_doubtful_table_is_refused_with_what_to_do(table, columns, message):
    with pytest.raises(UserError, match=message):
        translated(table.encode(), "a.csv", columns=columns)
