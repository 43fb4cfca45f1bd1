"""Text formats, `--reflow` and folders, from the command line, from Python and in the server."""

import requests

import fairseq_cmpt
from helpers import run, sentence
from serving import call, served

SOURCE, TARGET = (sentence([2, 0, 1], language) for language in ("bo", "zh"))
WRAPPED = SOURCE.replace(" ", "\n", 1)  # after ག, where Tibetan has a space
FORMS = {
    "a.md": "# TEXT\n",
    "app/a.json": '{"key": "TEXT"}',
    "app/a.yml": "key: TEXT  # note\n",
    "app/strings.xml": '<resources><string name="a">TEXT</string></resources>',
    "film/a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Mira>TEXT\n",
    "film/a.ass": "[Events]\nFormat: Start, End, Text\nDialogue: 0:00:01.00,0:00:02.00,{\\an8}TEXT\n",
}


def test_a_folder_from_the_command_line_and_from_python(model, tmp_path):
    for name, form in (FORMS | {"bad.json": "{", "a.png": ""}).items():
        (tmp_path / "bo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "bo" / name).write_text(form.replace("TEXT", SOURCE))
    done = run(f"cmpt translate {model} --to zh --input bo --output bo/zh --review r.csv", cwd=tmp_path, status=1)
    assert "files translated: 6, failed: 1, passed over: 1 (1 .png)" in done.stderr
    assert (tmp_path / "r.csv").read_text().startswith("\ufefffile,line,")
    (tmp_path / "bo/bad.json").unlink()
    fairseq_cmpt.load(model).translate_file(tmp_path / "bo", tmp_path / "zh", to="zh")
    for name, form in FORMS.items():
        assert (tmp_path / "bo/zh" / name).read_text() == form.replace("TEXT", TARGET)
        assert (tmp_path / "zh" / name).read_text() == form.replace("TEXT", TARGET)


def test_reflow_from_the_command_line_and_from_python(model, tmp_path):
    assert run(f"cmpt translate {model} --to zh --reflow", f"{WRAPPED}\n").stdout == f"{TARGET}\n"
    (tmp_path / "a.bo").write_text(WRAPPED)
    fairseq_cmpt.load(model).translate_file(tmp_path / "a.bo", tmp_path / "a.zh", to="zh", reflow=True)
    assert (tmp_path / "a.zh").read_text() == TARGET


def test_the_server_takes_each_format_and_reflow(model, tmp_path):
    direction = {"source": "bo", "target": "zh", "reflow": "true"}
    with served(model, tmp_path / "log") as server:
        assert call(server, "/translate", q=WRAPPED, **direction)[1]["translatedText"] == TARGET
        for name, form in (FORMS | {"a.txt": "TEXT"}).items():
            content = WRAPPED if name == "a.txt" else form.replace("TEXT", SOURCE)
            answer = requests.post(f"{server.url}/translate_file", direction, files={"file": (name, content)}).json()
            assert requests.get(answer["translatedFileUrl"]).content.decode() == form.replace("TEXT", TARGET)
