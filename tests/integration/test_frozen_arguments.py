"""A command trains as it did in release 2. Change a stored answer only with the default that it follows from."""

import json

import pytest

from freezing import COMMANDS, FROZEN, settings_by_stage, write_inputs


@pytest.mark.parametrize("command", COMMANDS)
def test_fairseq_is_told_what_release_2_told_it_and_the_same_on_resuming(command, monkeypatch, tmp_path):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    expected = json.loads(FROZEN.read_bytes())[command]
    assert settings_by_stage(command, monkeypatch) == expected
    (tmp_path / "run/finetune/checkpoint_last.pt").touch()
    assert settings_by_stage(command, monkeypatch) == {"finetune": expected["finetune"]}
