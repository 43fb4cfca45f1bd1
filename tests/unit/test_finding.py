"""Finding the spans, numbers and sentences of a text."""

import pytest

from fairseq_cmpt.text.numbers import find_numbers
from fairseq_cmpt.text.spans import find_spans
from fairseq_cmpt.text.splitting import sentence_ends


@pytest.mark.parametrize(
    "span",
    [
        *"Ctrl+Shift+S Alt+F4 C++ C# file_name os.getUserName() __init__ 0x80070005 #FF00AA *.png $t(key)".split(),  # noqa: SIM905
        *["550e8400-e29b-41d4-a716-446655440000", "192.168.1.10:8080", "example.fr", "*.png *.jpg", "<%= name %>"],
        *[
            r"C:\Program Files (x86)\App\config.ini",
            "% d",
            "id_rsa",
            "2021-03-14",
            "1920x1080",
            "F5",
            "UTF-8",
            "3.5 GHz",
            "5MB",
        ],
        *["__NAME__", "[[name]]", "%#@files@", ":count"],
        *["%1%", "{n}%", "1e-5", "6.02E23", "10⁻³", "1/2", "1½", "±5%", "≥ 0.5", "2.5‰", "‰5", "50¢"],
    ],
)
def test_keys_codes_and_names_from_programs_are_one_span(span):
    text = f"Open {span} now"
    assert [text[start:end] for start, end, _ in find_spans(text)] == [span]


@pytest.mark.parametrize(
    "text",
    [
        "100% done",
        "50 % d'eau",
        "Issue #123456",
        "Alt text",
        "2 * 3",
        "3/4/2021",
        "2nd, 3e",
        "用户名/IP地址",
        "耶和华─你神",
        "-A propósito",
        "20%in May",
        "It costs $5.",
        "Note: a :smile:",
    ],
)
def test_ordinary_words_are_no_span(text):
    assert not list(find_spans(text))


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Dr. Lin, e.g. under No. 5 in the U.S. office.", "Pi is 3.14.", '"Why?" he said.', "Horz. spacing"],
        ['He said, "Go away.', 'Now."', "Then J. K. Rowling left."],
        ['"Why?" Lin asked.', "ᠰᠠᠷ᠎ᠠ 18. ᠫᠦᠷᠪᠦ"],
        ["14日。", "1999年。", "abc"],
        ["it is wrong.", "please try again."],
        ["你好。", "他说：“走！”", "好吗？"],
        ["بارامسىز؟", "ھەئە."],
        ["ᠮᠣᠩᠭᠣᠯ᠃", "ᠬᠡᠯᠡ᠃"],
        ["ཡིག་ཆ་དང་། དེབ་བསུབ་པ།", "ནོར་འདུག", "ཡང་བསྐྱར།"],
        ["བཅོམ་ལྡན་འདས། དེ་དག་མཐོང་ངོ་། །", "དེར་སོང་སྟེ། འཁོད་དོ།"],
    ],
)
def test_sentences_are_found(sentences):
    text = " ".join(sentences)
    ends = [0, *sentence_ends(text), len(text)]
    assert [text[start:end].strip() for start, end in zip(ends, ends[1:], strict=False)] == sentences  # noqa: RUF007


def test_a_forgotten_space_hides_no_sentence():
    assert sentence_ends("It is gone.The rest of System.Windows is kept") == [len("It is gone.")]


@pytest.mark.parametrize(
    ("text", "amount"), [("5 ᠲᠦᠮᠡᠨ", "50000"), ("ཁྲི 5", "50000"), ("ཉལ་ཁྲི་5", "5"), ("འཁྲི་5", "5"), ("ཉལ་སྟོང་5", "5000")]
)
def test_a_word_for_a_power_of_ten_counts_only_as_a_word_of_its_own(text, amount):
    assert [number.values for number in find_numbers(text)] == [{amount}]


@pytest.mark.parametrize(
    ("text", "currency", "is_percentage"),
    [("R$30", "R$", False), ("cost$30", "$", False), ("2 billion 800 million €", "€", False), ("百分之5", "", True)],
)
def test_a_number_knows_its_sign(text, currency, is_percentage):
    assert [(one.currency, one.is_percentage) for one in find_numbers(text)] == [(currency, is_percentage)]
