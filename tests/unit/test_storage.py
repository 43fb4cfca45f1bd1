import pytest

from fairseq_cmpt.pipeline.run_folder import remember_settings
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.programs import running
from fairseq_cmpt.support.storage import new_folder, new_text_file
from helpers import lines_of, write


def test_a_failure_leaves_the_old_folder_and_file_alone(tmp_path):
    marker = write(tmp_path / "out" / "marker", ["old"])
    with pytest.raises(KeyboardInterrupt), new_folder(marker.parent, ["marker"], overwrite=True) as scratch:
        write(scratch / "marker", ["new"])
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), new_text_file(marker) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == [marker.parent, marker]
    assert marker.read_text() == "old\n"


def test_only_a_folder_of_the_same_kind_is_replaced_and_only_when_asked(tmp_path):
    folder = write(tmp_path / "out" / "marker", ["old"]).parent
    with pytest.raises(UserError, match="--overwrite"), new_folder(folder, ["marker"]):
        pass
    with pytest.raises(UserError, match="holds other files"), new_folder(folder, ["marker", "another"], overwrite=True):
        pass
    own, _ = write(folder / "raw" / "train.zh", ["甲"]), write(folder / "old.bin", [])
    with new_folder(folder, ["marker"], overwrite=True, stale=["*.bin"]) as scratch:
        write(scratch / "marker", ["new"])
    assert set(folder.rglob("*")) == {folder / "marker", own.parent, own}
    assert (folder / "marker").read_text() == "new\n"
    assert list(tmp_path.iterdir()) == [folder]


def test_a_file_named_gz_is_read_back(tmp_path):
    with new_text_file(tmp_path / "out.gz") as file:
        file.write("ཀ\n")
    assert lines_of(tmp_path / "out.gz") == ["ཀ"]


def test_only_an_unfinished_run_takes_a_remedy_for_divergence(tmp_path):
    def start(flags):
        remember_settings(tmp_path, {"fairseq_flags": flags.split()}, {})

    start("--dropout 0.2 --lr 1")
    write(tmp_path / "stage1/checkpoint_last.pt", [])
    start("--lr=1e-3 --dropout 0.2 --precision fp32")
    with pytest.raises(UserError, match="fairseq_flags was"):
        start("--lr=1e-3 --dropout 0.3")
    (tmp_path / "model").mkdir()
    with pytest.raises(UserError, match="fairseq_flags was"):
        start("--lr=1e-4 --dropout 0.2")


def test_a_killed_program_is_said_to_be_killed(tmp_path):
    with pytest.raises(UserError, match="lack of memory"), running(["sleep", "60"], tmp_path / "log") as process:
        process.kill()
