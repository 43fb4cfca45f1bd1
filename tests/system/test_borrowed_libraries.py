"""`make gpu` borrows a machine's libraries, and docs/gpu.md lists the ones that it needs."""

from helpers import ROOT, run, write


def test_training_and_the_scoreboard_need_no_library_of_documents_or_the_server(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CMPT_TEST_PLUGINS", "toy_no_file_libraries")
    run(f"cmpt train {corpus} --out run --lang-pairs bo-zh --updates 2 -- --encoder-layers 1", cwd=tmp_path)
    script = write(tmp_path / "a.py", [f"import sys; sys.path.append({str(ROOT)!r})", "import benchmarks.scoreboard"])
    run(f"forked-python {script}")
    page = write(tmp_path / "a.html", ["<p>ཀ</p>"])
    refused = run(f"cmpt translate run/model --to zh --input {page}", cwd=tmp_path, status=1)
    assert "turbohtml is not installed" in refused.stderr
