import regex

from fairseq_cmpt.corpus.builtin import write_builtin_corpus
from helpers import lines_of


def test_each_side_is_in_its_script_and_test_days_are_unseen(tmp_path):
    write_builtin_corpus(tmp_path)
    for language, script in {"bo": "Tibetan", "ug": "Arabic", "mn": "Mongolian", "en": "Latin"}.items():
        lines = lines_of(tmp_path / f"train.{language}-zh.{language}")
        assert len(lines) > 2500
        assert all(regex.search(rf"\p{{{script}}}", line) for line in lines)

    def days(split):
        text = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob(f"{split}.*.zh"))
        return set(regex.findall(r"\d+年\d+月\d+日", text))

    assert len(days("test")) == 100
    assert not days("test") & (days("train") | days("valid"))
