import csv

import fairseq_cmpt
from fairseq_cmpt.formats.endings import read_catalogue
from helpers import run, sentence, write

SOURCE, TARGET = (sentence([0, 1, 2], language) for language in ("bo", "zh"))
HEADER = [
    'msgid ""',
    'msgstr ""',
    *(
        f'"{field}\\n"'
        for field in (
            "Project-Id-Version: toy",
            "PO-Revision-Date: 2020-01-01 00:00+0000",
            "Last-Translator: none",
            "Language-Team: none",
            "Language: zh_CN",
            "MIME-Version: 1.0",
            "Content-Type: text/plain; charset=UTF-8",
            "Content-Transfer-Encoding: 8bit",
        )
    ),
]


def entry(source, target="", flags=None):
    return ["", *([f"#, {flags}"] if flags else []), f'msgid "{source}"', f'msgstr "{target}"']


def test_a_catalogue_is_filled_and_passes_msgfmt(model, tmp_path):
    finished = [*HEADER, *entry("ཀ ཁ", "手工")]
    write(
        tmp_path / "x.po",
        [
            *finished,
            *entry(SOURCE),
            *entry("ཀ %s ཁ %d\\n", flags="c-format"),
            *entry("Привет"),
            *entry("ཅ ཆ"),
            *entry("ཉ ཉ"),
        ],
    )
    write(tmp_path / "terms.tsv", ["bo\tzh", "ཆ\t术语"])
    write(tmp_path / "approved.tsv", ["bo\tzh", "ཉ ཉ\t批准"])
    flags = "--glossary terms.tsv --memory approved.tsv --review r.csv"
    run(f"cmpt translate {model} --to zh --input x.po --output y.po {flags}", cwd=tmp_path)
    *_, with_term, approved = read_catalogue(tmp_path / "y.po").entries
    assert "术语" in with_term.target and approved.target == "批准"
    assert (tmp_path / "y.po").read_text().startswith("\n".join([*finished, *entry(SOURCE, TARGET, "fuzzy")]))
    checked = run("msgfmt --check --use-fuzzy --statistics y.po", cwd=tmp_path)
    assert "1 translated message, 5 fuzzy translations." in checked.stderr
    worst = next(csv.DictReader((tmp_path / "r.csv").open(encoding="utf-8-sig")))
    assert (worst["line"], worst["source"]) == ("22", "Привет")


def test_no_finished_translation_is_written_over(model, tmp_path):
    write(tmp_path / "x.pot", entry(SOURCE))
    before = write(tmp_path / "zh.po", entry(SOURCE, "手工")).read_bytes()
    for output, message in [("zh.po", "finished translations that the input lacks"), ("zh.xlf", "stays one")]:
        done = run(
            f"cmpt translate {model} --to zh --input x.pot --output {output} --overwrite", cwd=tmp_path, status=1
        )
        assert message in done.stderr
    assert (tmp_path / "zh.po").read_bytes() == before and not (tmp_path / "zh.xlf").exists()


def test_subtitles_from_python(model, tmp_path):
    cue = ["1", "00:00:01,000 --> 00:00:02,000", "<i>{}</i>", ""]
    source = write(tmp_path / "a.srt", [line.format(SOURCE) for line in cue])
    fairseq_cmpt.load(model).translate_file(source, tmp_path / "b.srt", to="zh")
    assert (tmp_path / "b.srt").read_text().splitlines() == [line.format(TARGET) for line in cue]
