import gzip
import io
import json
import resource
import shutil
import subprocess
import sys
import zipfile

import lxml.html
import pytest

from fairseq_cmpt.corpus.data_folder import DataFolder
from fairseq_cmpt.text.transforms import transform_source
from helpers import INPUTS, SCRIPTS, damage, lines_of, run, write


def test_text_comes_back_from_the_binarised_ids(tmp_path):
    texts = {language: lines_of(f"spm_roundtrip.{language}") for language in ("bo", "mn", "ug", "zh")}
    assert sum(map(len, texts.values())) == 22
    texts["xx"] = lines_of("spm_edge.txt") + lines_of("specials.zh") + lines_of("lone_cr.zh")
    for language, lines in texts.items():
        write(tmp_path / "corpus" / f"train.{language}", lines)
    run("cmpt prepare corpus --out 'my data' --keep duplicate", cwd=tmp_path)
    folder = DataFolder(tmp_path / "my data")
    found = {code: list(map(folder.tokenizer.decode, ids)) for code, ids in folder.all_text("train")}
    transforms = folder.tokenizer.transforms
    assert found == {code: [transform_source(line, transforms).text for line in texts[code]] for code in texts}
    # Only stand-ins and other spellings differ, and the tokenizer itself changes nothing.
    assert sum(ours != line for code in texts for ours, line in zip(found[code], texts[code], strict=True)) == 8
    assert all(folder.tokenizer.decode(folder.tokenizer.encode(line)) == line for code in texts for line in texts[code])


@pytest.mark.parametrize("flags", ["", "--ids"])
def test_encode_and_decode_round_trip(data, flags):
    text = "".join(
        line + "\n" for line in [*lines_of("spm_edge.txt"), "", *lines_of("spm_roundtrip.mn"), "😀" * 100_000]
    )
    pieces = run(f"cmpt encode {data} {flags}", text).stdout
    assert run(f"cmpt decode {data} {flags}", pieces).stdout == text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("prepare {i}/unequal.bo {i}/unequal.zh --pair bo-zh --out out", "unequal.bo has 4 lines but"),
        ("prepare {i}/gb18030.bo {i}/gb18030.zh --pair bo-zh --out out", "gb18030.bo, line 1: not valid utf-8"),
        ("prepare nowhere --out out", "nowhere does not exist"),
        ("prepare {i}/clean.zh --out out --vocab {i}/clean.bo", "no SentencePiece model"),
        ("prepare {i}/clean.zh --out out --vocab-size 10", "--vocab-size 10"),
        ("prepare {i}/clean.zh --out {i}", "holds other files"),
        ("score --lang zh --ref {i}/clean.zh --hyp {i}/unequal.zh", "clean.zh has 4 lines but"),
        ("score --lang zh --ref nowhere", "nowhere: No such file"),
        ("translate nowhere --to zh --input {i}/utf16_bom.bo --output out", "utf16_bom.bo, line 1"),
        ("score --lang zh --ref {i}/clean.zh --metrics comet", "has no comet"),
        ("prepare {d} --out out", "already prepared"),
        ("decode {d} --input {i}/spm_edge.txt", "spm_edge.txt, line 1"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(data, tmp_path, command, message):
    done = run("cmpt " + command.format(i=INPUTS, d=data), cwd=tmp_path, status=1)
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_line_of_100_mb_is_refused_under_a_memory_cap(data, tmp_path):
    path = tmp_path / "train.zh"
    path.write_bytes(b"x" * 100_000_000)
    for command in (
        f"prepare {path} --out {tmp_path}/out",
        f"encode {data} --input {path}",
        f"translate nowhere --to zh --input {path}",
        f"score --lang zh --ref {path}",
    ):
        done = subprocess.run(
            [SCRIPTS / "cmpt", *command.split()],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (95 << 20, 95 << 20)),
            capture_output=True,
            text=True,
        )
        assert "line 1: longer than 100,000 characters" in done.stderr, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_what_expands_past_the_limit_is_refused_under_a_memory_cap(tmp_path):
    rows = gzip.compress(b"a\tb\n" * 2_500_000) * 100  # a gigabyte
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    laughs = f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{entities}]><tmx><tu><tuv lang="en"><seg>&e10;</seg></tuv></tu></tmx>'
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 33_000_000)
    for ending, content, message in [
        ("tsv.gz", rows, "over 200 times its size"),
        ("xlsx", book.getvalue(), "over 200 times its size"),
        ("tmx", laughs.encode(), "amplification"),
    ]:
        (path := tmp_path / f"train.en-de.{ending}").write_bytes(content)
        done = subprocess.run(
            [SCRIPTS / "cmpt", "prepare", path, "--out", tmp_path / "out"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (150 << 20, 150 << 20)),
            capture_output=True,
            text=True,
        )
        assert message in done.stderr, done.stderr


def test_translate_answers_a_line_before_the_next_is_written(model):
    command = [SCRIPTS / "cmpt", "translate", model, "--to", "ZH", "--nbest", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for number, (line, expected) in enumerate([("\ufeffཀ ཁ\r\n", "甲乙"), ("\n", ""), ("ག ཀ\n", "丙甲")], start=1):
            process.stdin.write(line.encode())
            best, second = (process.stdout.readline().decode().split("\t") for _ in range(2))
            assert (best[0], best[2], second[0]) == (str(number), expected + "\n", str(number))
    assert process.returncode == 0


def test_translate_from_a_checkpoint_to_a_file(checkpoint, tmp_path):
    run(f"cmpt translate {checkpoint} --to zh --input {INPUTS}/lone_cr.bo --output {tmp_path}/out")
    assert len((tmp_path / "out").read_text(encoding="utf-8").splitlines()) == 4


def test_score():
    command = f"cmpt score --lang zh --ref {INPUTS}/bleu_ref.zh --baseline {INPUTS}/bleu_ref.zh"
    hypotheses = (INPUTS / "bleu_hyp.zh").read_bytes()
    scores = json.loads(run(f"{command} --json", hypotheses).stdout)
    assert scores.keys() >= {"bleu", "chrf", "bleu_1", "bleu_4", "meteor", "rouge_l", "cider", "signature"}
    assert scores["bootstrap"]["chrf"]["baseline"] == 100
    table = run(command, hypotheses).stdout
    assert "76.21" in table
    assert "METEOR (NLTK, no synonyms)" in table
    assert "Seed noise is unmeasured" in table
    command = f"cmpt score --lang zh --ref {INPUTS}/bleu_ref.zh --ref {INPUTS}/bleu_hyp.zh --metrics chrF++,ter"
    rows = run(f"{command} --per-line", hypotheses).stdout.splitlines()
    assert rows == ["line\tchrf++\tter", *(f"{line}\t100.00\t0.00" for line in (1, 2, 3))]


def test_doctor_names_another_distribution_that_claims_fairseq(tmp_path, monkeypatch):
    write(tmp_path / "fairseq_other-1.dist-info" / "METADATA", ["Name: fairseq-other", "Version: 1"])
    write(tmp_path / "fairseq_other-1.dist-info" / "top_level.txt", ["fairseq"])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    report = run("cmpt doctor", status=1, installed=True).stdout
    assert report.count("PROBLEM") == 1
    assert "claimed by fairseq-other" in report
    assert "0.12.2, mended" in report


def test_help_imports_nothing_heavy(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for command in ("", "train", "translate", "score", "nli train", "import", "annotate", "mine", "doctor"):
        done = run(f"cmpt {command} --help", installed=True)
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert "argparse" in imported
        assert not imported & {"torch", "fairseq", "nltk"}


def test_train_runs_every_stage_and_resumes(corpus, tmp_path):
    shutil.copytree(corpus, tmp_path / "text")
    command = "cmpt train text --out run --preset demo --lang-pairs ug-zh --updates 40 --objectives pos"
    command += " -- --encoder-layers 1 --encoder-embed-dim 32 --max-tokens 256"
    first = run(command, cwd=tmp_path)
    assert first.stderr.count("; logged in") == 3
    assert first.stderr.count("valid pos accuracy") == 2
    scores = json.loads((tmp_path / "run/test/scores.json").read_bytes())
    assert scores.keys() == {"format", "ug-zh"}
    assert f"{scores['ug-zh']['chrf']:.1f}" in first.stdout
    assert len(lines_of(tmp_path / "run/test/ug-zh.hyp")) == 13
    card = json.loads((tmp_path / "run/model/cmpt.json").read_bytes())
    assert (card["targets"], card["network"]["encoder"]["layers"]) == (["zh"], 1)

    page = lxml.html.parse(tmp_path / "run/report.html")
    assert page.xpath('//div[@lang="ug"][@dir="rtl"]')[0].text == lines_of(corpus / "test.ug-zh.ug")[0]
    figures = [scores["ug-zh"], *scores["ug-zh"]["baselines"].values()]
    assert [cell.text_content().strip() for cell in page.xpath("//table[1]//td")][1:5] == [
        f"{row['chrf']:.1f}" for row in figures
    ]
    assert "It is undertrained" in page.xpath("string(//ul)")
    assert page.xpath("string(//pre)") in first.stdout

    weights = (tmp_path / "run/model/model.safetensors").read_bytes()
    for lost in ("model", "finetune"):
        shutil.rmtree(tmp_path / "run" / lost)
    damage(tmp_path / "run/stage2/checkpoint_last.pt")
    again = run(command, cwd=tmp_path)
    assert again.stderr.count("; logged in") == 2
    assert "stage2/checkpoint_last.pt is damaged" in again.stderr
    assert (tmp_path / "run/model/model.safetensors").read_bytes() == weights

    write(tmp_path / "text/train.zh", ["甲"])
    for checkpoint in tmp_path.glob("run/*/*.pt"):  # as a user short of space would
        checkpoint.unlink()
    refused = run(command.replace("pos", "parent"), cwd=tmp_path, status=1)
    assert "the files or their text changed; objectives was pos, not parent" in refused.stderr
