import pytest

from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import new_folder, new_text_file
from helpers import write


def test_a_failure_leaves_the_old_folder_and_file_alone(tmp_path):
    marker = write(tmp_path / "out" / "marker", ["old"])
    with pytest.raises(KeyboardInterrupt), new_folder(marker.parent, "marker", overwrite=True) as scratch:
        write(scratch / "marker", ["new"])
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), new_text_file(marker) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == [marker.parent, marker]
    assert marker.read_text() == "old\n"


def test_only_a_folder_of_the_same_kind_is_replaced_and_only_when_asked(tmp_path):
    folder = write(tmp_path / "out" / "marker", ["old"]).parent
    with pytest.raises(UserError, match="--overwrite"), new_folder(folder, "marker"):
        pass
    with pytest.raises(UserError, match="holds other files"), new_folder(folder, "another", overwrite=True):
        pass
    own, _ = write(folder / "raw" / "train.zh", ["甲"]), write(folder / "old.bin", [])
    with new_folder(folder, "marker", overwrite=True, stale=["*.bin"]) as scratch:
        write(scratch / "marker", ["new"])
    assert set(folder.rglob("*")) == {folder / "marker", own.parent, own}
    assert (folder / "marker").read_text() == "new\n"
    assert list(tmp_path.iterdir()) == [folder]
