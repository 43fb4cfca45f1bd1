import pytest

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.outputs import text_output
from fairseq_cmpt.support.ownership import RECORD_FILE, Record
from fairseq_cmpt.support.programs import running
from fairseq_cmpt.support.storage import new_folder
from helpers import contents, lines_of, write


def stored(folder, kind="kind", overwrite=False, **files):
    with new_folder(folder, kind, overwrite) as scratch:
        for name, text in files.items():
            write(scratch / name, [text])
    return folder


def visible(folder):
    return {name: content.decode().strip() for name, content in contents(folder).items() if name != RECORD_FILE}


def test_a_failure_leaves_the_old_folder_and_file_alone(tmp_path):
    stored(tmp_path / "out", ours="old")
    text = write(tmp_path / "text", ["old"])
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out", "kind", overwrite=True) as scratch:
        write(scratch / "ours", ["new"])
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), text_output(text, overwrite=True) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_only_a_folder_of_the_same_kind_is_replaced_and_only_when_asked(tmp_path):
    folder = stored(tmp_path / "out", first="old", second="old")
    with pytest.raises(UserError, match="--overwrite"):
        stored(folder, first="new")
    with pytest.raises(UserError, match="holds other files"):
        stored(folder, "another kind", overwrite=True)
    write(folder / "raw/train.zh", ["甲"])
    assert visible(stored(folder, overwrite=True, first="new")) == {"first": "new", "raw/train.zh": "甲"}
    assert list(tmp_path.iterdir()) == [folder]


def test_files_that_arrive_during_the_work_stay(tmp_path):
    with new_folder(tmp_path / "a", "kind") as scratch:
        write(scratch / "ours.npy", ["ours"])
        write(tmp_path / "a/late.npy", ["late"])
    assert visible(tmp_path / "a") == {"ours.npy": "ours", "late.npy": "late"}
    with pytest.raises(UserError, match="not ours to replace"), new_folder(tmp_path / "b", "kind") as scratch:
        write(scratch / "same", ["ours"])
        write(tmp_path / "b/same", ["late"])
    assert visible(tmp_path / "b") == {"same": "late"}


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path):
    outside = write(tmp_path / "outside", ["mine"])
    Record("kind", frozenset({"../outside", str(outside)})).save(stored(tmp_path / "out") / RECORD_FILE)
    stored(tmp_path / "out", overwrite=True)
    assert outside.exists()


def test_a_file_named_gz_is_read_back(tmp_path):
    for _ in range(2):
        with text_output(tmp_path / "out.gz", overwrite=True) as file:
            file.write("ཀ\n")
    assert lines_of(tmp_path / "out.gz") == ["ཀ"]


def test_a_killed_program_is_said_to_be_killed(tmp_path):
    with pytest.raises(UserError, match="lack of memory"), running(["sleep", "60"], tmp_path / "log") as process:
        process.kill()
