import json

import pytest
from openpyxl import Workbook

from fairseq_cmpt.cli import main, nli
from fairseq_cmpt.metrics.classification import paired_difference, score_labels
from fairseq_cmpt.runs.nli.pairs import LABELS, Pair, PairFormat, read_labelled_pairs, read_pairs
from fairseq_cmpt.runs.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.runs.nli.run import NLIConfig
from fairseq_cmpt.support.errors import UserError
from helpers import INPUTS, write

PAIRS = [Pair('A "big" dog, running.', "It moves.", "entailment"), Pair("N/A", "null", "neutral")]
SNLI_JSON = [json.dumps({"gold_label": c, "sentence1": a, "sentence2": b}) for a, b, c in PAIRS]


def test_unbalanced_quotes_a_dash_and_the_text_na():
    pairs, skipped = read_labelled_pairs(INPUTS / "nli_dash_quote.tsv", PairFormat())
    assert (len(pairs), skipped) == (5, 1)
    assert pairs[0].premise == 'A sign says "open.'
    assert pairs[1] == Pair('A boy yells stop".', "N/A", "neutral")
    assert len(list(read_pairs(INPUTS / "nli_dash_quote.tsv", PairFormat()))) == 6


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (["\ufeff" + SNLI_JSON[0] + "\r", "", SNLI_JSON[1]], ()),
        (
            [
                "gold_label\tsentence1_parse\tsentence1\tsentence2\tlabel5",
                *(f"{c}\t(S)\t{a}\t{b}" for a, b, c in PAIRS),
            ],
            (),
        ),
        (
            [
                "pair_ID\tsentence_A\tsentence_B\tentailment_judgment",
                *(f"1\t{a}\t{b}\t{c.upper()}" for a, b, c in PAIRS),
            ],
            (),
        ),
        (
            [
                "My set",
                ",,",
                "Premise,Hypothesis,Label",
                '"A ""big"" dog, running.",It moves.,Entailment',
                "N/A,null,neutral",
            ],
            (),
        ),
        ([SNLI_JSON[0].replace("It moves", "It\\r\\nmoves"), SNLI_JSON[1]], ()),
        (["Sentence 1\tSentence 2\tGold label", *map("\t".join, PAIRS)], ()),
        (["n;text_a;text_b;label", "1;;;", '2;"";"";neutral', *(f"3;{a};{b};{c}" for a, b, c in PAIRS)], ()),
        (["label, premise, hypothesis", 'entailment, "A ""big"" dog, running.", It moves.', "neutral, N/A, null"], ()),
        (["b;a;y", 'It moves.;"A ""big"" dog, running."; entailment', "null;N/A;neutral"], ("A", "B", "Y")),
        (
            [
                '"premise"\t"hypothesis"\t"label"',
                '"A ""big"" dog, running."\t"It moves."\t"entailment"',
                "N/A\tnull\tneutral",
            ],
            (),
        ),
    ],
)
def test_layouts_give_the_same_pairs(tmp_path, rows, columns):
    assert read_labelled_pairs(write(tmp_path / "pairs", rows), PairFormat(columns)) == (PAIRS, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["premise\thypothesis\tlabel", "a\tb\tneutral", "a\tb\tmaybe"], "line 3: unknown label 'maybe'"),
        (["a\tb\tneutral"], "line 1: .*--columns"),
        (["premise\thypothesis\tlabel", "a\tb"], "line 2: 2 columns.*write -"),
        (["premise,hypothesis", "a,b"], "no column for gold_label;"),
        (['{"premise": "a", "label": "neutral"}'], "line 1: no key for sentence2;"),
        (["premise,hypothesis,label", "a,b,neutral", ",c,neutral"], "line 3: the premise is empty"),
        (["premise,hypothesis,label", "a, and b,c,neutral"], "line 2: 4 columns"),
        (["premise,hypothesis,label", '"a', "b,c,neutral"], "line 2: broken quotation marks"),
        (["premise\thypothesis\tlabel", '"a, b"\tc\tneutral'], "line 2: .*--quotes"),
        ([SNLI_JSON[0], "{"], "line 2: no JSON object"),
        (['{"premise": 1, "hypothesis": "b", "label": "neutral"}'], "must be strings"),
        (["premise\thypothesis\tlabel", "a\tb\t-"], "no labelled pair"),
    ],
)
def test_a_fault_is_refused_with_its_line(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read_labelled_pairs(write(tmp_path / "pairs", rows), PairFormat())


def test_no_label_is_empty():
    with pytest.raises(UserError, match="different labels"):
        PairFormat(labels=["yes", "no", ""])


def test_a_row_without_sentences_keeps_its_place(tmp_path):
    rows = ["n,premise,hypothesis", "1,,", "2,a,b"]
    assert list(read_pairs(write(tmp_path / "pairs", rows), PairFormat())) == [(2, None), (3, Pair("a", "b"))]


def test_files_as_spreadsheets_and_hugging_face_save_them(tmp_path):
    folder, pair = INPUTS / "reading/nli", Pair("A dog runs.", "It moves.", "entailment")
    assert read_labelled_pairs(folder / "array.json", PairFormat()) == ([pair], 0)
    assert read_labelled_pairs(folder / "multiline.csv", PairFormat())[0][0].premise == "A dog runs. It is fast."
    with pytest.raises(UserError, match=r"line 1: .*--quotes syntax"):
        list(read_pairs(folder / "quoted.tsv", PairFormat()))
    (_, first), (_, second) = read_pairs(folder / "quoted.tsv", PairFormat(quotes="syntax"))
    assert first == second
    book = Workbook()
    for row in (["My pairs"], ["Label", "Premise", "Hypothesis"], [0, *pair[:2]], [None, "a", "b"]):
        book.active.append(row)
    book.save(tmp_path / "pairs.xlsx")
    assert read_labelled_pairs(tmp_path / "pairs.xlsx", PairFormat(labels=["0=entailment", "1=other"])) == ([pair], 1)
    assert read_labelled_pairs(write(tmp_path / "bare", ["\t".join(pair)]), PairFormat(("1", "2", "3"))) == ([pair], 0)


def test_numbered_labels_are_named_as_the_refusal_suggests():
    with pytest.raises(UserError, match="--labels 0=entailment,1=neutral,2=contradiction") as refusal:
        read_labelled_pairs(INPUTS / "reading/nli/ints.jsonl", PairFormat())
    format = PairFormat(labels=str(refusal.value).split()[-1].split(","))
    pairs, _ = read_labelled_pairs(INPUTS / "reading/nli/ints.jsonl", format)
    assert tuple(pair.label for pair in pairs) == format.labels == LABELS
    assert PairFormat(labels=["0=yes", "1=no", "2=no"]).labels == ("yes", "no")


def test_the_command_and_python_have_the_same_defaults():
    args = main.parse(["nli", "train", "--train", "a", "--valid", "b", "--encoder", "c", "--out", "d"])
    assert nli._data_options(args) == NLIDataOptions()
    for name in ("epochs", "lr", "tagging_epochs", "tagging_lr", "heads_lr", "batch_size", "label_loss", "processes"):
        assert getattr(args, name) == getattr(NLIConfig(), name)


def test_leaks_and_over_long_pairs_are_dropped_from_training_alone(tmp_path, tokenizer):
    def prepare(options=None, **rows):
        files = {split: write(tmp_path / split, ["premise\thypothesis\tlabel", *rows[split]]) for split in rows}
        return prepare_nli(files, tokenizer, tmp_path / "data", options or NLIDataOptions(), True, 40)["pairs"]

    own, long = [f"a dog {n}\tIt runs\tneutral" for n in range(3)], f"{'dog ' * 40}\tIt runs\tneutral"
    valid, test = ["A cat.\tIt sits.\tneutral"], ["A hen.\tIt sits.\tneutral"]
    counts = prepare(train=[*own, long, "a  HEN\tit sits\tentailment"], valid=valid, test=test)
    assert counts["train"] == {"kept": 3, "unlabelled": 0, "too_long": 1, "leak": 1}
    for rows, message, remedy in [
        ({"train": own, "valid": valid, "test": valid}, "share 1 of 1 rows.*--keep leak", {"keep": ["leak"]}),
        ({"train": own, "valid": valid, "test": own}, "3 of its 3 pairs are valid or test", {"keep": ["leak"]}),
        ({"train": own, "valid": [*valid, long]}, "valid, line 3: .*--over-long cut", {"over_long": "cut"}),
    ]:
        with pytest.raises(UserError, match=message):
            prepare(**rows)
        assert prepare(NLIDataOptions(**remedy), **rows)["train"]["kept"] == 3


def test_the_training_file_is_no_valid_set(tmp_path, tokenizer):
    files = dict.fromkeys(("train", "valid"), write(tmp_path / "pairs", SNLI_JSON))
    with pytest.raises(UserError, match=r"2 of its 2 pairs are valid or test pairs too.*--keep leak"):
        prepare_nli(files, tokenizer, tmp_path / "data", NLIDataOptions())
    report = prepare_nli(files, tokenizer, tmp_path / "data", NLIDataOptions(keep=["leak"]))
    assert report["pairs"]["train"]["kept"] == 2


def test_test_pairs_in_the_training_file_are_refused(tmp_path):
    book = Workbook()
    for title, pair in zip(("train", "test_set"), PAIRS, strict=True):
        sheet = book.create_sheet(title)
        sheet.append(Pair._fields)
        sheet.append(pair)
    book.save(sheets := tmp_path / "all.xlsx")
    marked = write(tmp_path / "all.csv", ["premise,hypo,label,split", "a,b,neutral,train", "c,d,neutral,test"])
    for path in (sheets, marked):
        with pytest.raises(UserError, match="in a file of its own"):
            read_labelled_pairs(path, PairFormat())
        assert len(list(read_pairs(path, PairFormat()))) == 2


def test_chinese_headings_and_labels(tmp_path):
    path = write(tmp_path / "pairs.csv", ["序号,前提,假设,标签", "1,天在下雨。,天很晴。,矛盾"])
    with pytest.raises(UserError, match="--labels A=entailment,B=neutral,C=contradiction"):
        read_labelled_pairs(path, PairFormat())
    labels = ["蕴含=entailment", "中立=neutral", "矛盾=contradiction"]
    assert read_labelled_pairs(path, PairFormat(labels=labels)) == (
        [Pair("天在下雨。", "天很晴。", "contradiction")],
        0,
    )


def test_scores_of_a_worked_example():
    entailment, neutral, _ = LABELS
    scores = score_labels([entailment, entailment, neutral, neutral], [entailment, neutral, neutral, neutral], LABELS)
    assert scores["accuracy"] == 75
    assert list(scores["f1"].values()) == pytest.approx([200 / 3, 80, 0])
    # Gains of 1, 0, 0, 0 have a standard error of 1/4.
    assert paired_difference([1, 1, 0, 1], [0, 1, 0, 1]) == pytest.approx({"gain": 25, "interval": 49}, abs=0.01)


@pytest.mark.parametrize(
    ("pairs", "width", "given", "chosen"),
    [
        (320, 768, {}, (5, 5e-5, 2e-5, 2e-3, True)),
        (8000, 1024, {}, (4, 3e-5, 2e-5, 2e-3, True)),
        (550_000, 128, {}, (3, 5e-5, 2e-5, 2e-3, True)),
        (550_000, 128, {"epochs": 2, "rising_lr": True}, (2, 5e-5, 2e-5, 2e-3, True)),
        (550_000, 768, {"lr": 3e-5, "tagging_lr": 6e-3, "rising_lr": False}, (3, 3e-5, 6e-3, 6e-3, False)),
    ],
)
def test_open_options_follow_the_pairs_and_the_encoder_or_else_the_user(pairs, width, given, chosen):
    options = NLIConfig(**given).resolved(pairs, width)
    assert (options.epochs, options.lr, options.tagging_lr, options.heads_lr, options.rising_lr) == chosen
