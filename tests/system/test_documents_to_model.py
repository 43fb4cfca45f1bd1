"""Two folders of Word files become a translator in one command."""

import json
import random

from helpers import run, sentence
from office_files import docx, paragraph
from office_files import run as text_run


def test_two_folders_of_word_files_become_a_translator(tmp_path):
    rng = random.Random(0)
    for number in range(12):
        meanings = [rng.choices(range(8), k=rng.randint(3, 9)) for _ in range(24)]
        for language, stop in (("ug", "؟ "), ("zh", "？")):
            sentences = [sentence(numbers, language) + stop for numbers in meanings]
            body = "".join(paragraph(text_run("".join(sentences[start : start + 3]))) for start in range(0, 24, 3))
            (tmp_path / language).mkdir(exist_ok=True)
            (tmp_path / language / f"notice {number}.docx").write_bytes(docx(body))
    flags = "--lang-pairs ug-zh --updates 8 --shares 0,0,1 --device cpu"
    said = run(f"cmpt train {tmp_path / 'ug'} {tmp_path / 'zh'} --out {tmp_path / 'run'} {flags}").stderr
    assert "aligned 12 of 12 documents" in said and "the test set is from" in said
    assert "chrf" in json.loads((tmp_path / "run/test/scores.json").read_bytes())["ug-zh"]

    first, model = tmp_path / "ug/notice 0.docx", tmp_path / "run/model"
    command = f"cmpt align '{first}' '{tmp_path / 'zh/notice 0.docx'}' --pair ug-zh --model {model}"
    assert "aligned 1 of 1" in run(f"{command} --out {tmp_path / 'pairs.tsv'}").stderr
