import fairseq_cmpt
from helpers import run, sentence
from office_files import docx, paragraph, translated, xlsx
from office_files import run as word_run

SOURCE, TARGET = (sentence([0, 1, 2], language) for language in ("bo", "zh"))


def texts_of(path):
    return translated(path.read_bytes(), path.name)[0]


def test_a_word_file_is_translated_by_the_command(model, tmp_path):
    (tmp_path / "a.docx").write_bytes(docx(paragraph(word_run(SOURCE[:3]), word_run(SOURCE[3:]))))
    command = f"cmpt translate {model} --to zh --input a.docx"
    assert "--columns has no effect" in run(f"{command} --output b.docx --columns A", cwd=tmp_path).stderr
    assert texts_of(tmp_path / "b.docx") == [TARGET]
    assert "name an output that ends in .docx" in run(f"{command} --output b.txt", cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "b.txt").exists()


def test_columns_are_chosen_by_the_command_and_from_python(model, tmp_path):
    (tmp_path / "a.csv").write_text(f"key,text\n{SOURCE},{SOURCE}\n")
    done = run(f"cmpt translate {model} --to zh --input a.csv --columns text", cwd=tmp_path)
    assert done.stdout == f"key,text\n{SOURCE},{TARGET}\n"
    (tmp_path / "a.xlsx").write_bytes(xlsx([["key", "text"], [SOURCE, SOURCE]]))
    fairseq_cmpt.load(model).translate_file(tmp_path / "a.xlsx", tmp_path / "b.xlsx", "zh", columns=["text"])
    assert texts_of(tmp_path / "b.xlsx") == ["key", "text", SOURCE, TARGET]
