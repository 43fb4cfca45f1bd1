"""No flag is dropped in silence."""

from argparse import _StoreAction
from pathlib import Path

import pytest

from fairseq_cmpt.cli import main
from helpers import INPUTS, build_job, lines_of, rows, run

GENERATE = "fairseq-generate {} --user-dir fairseq_cmpt --task cmpt_translation -s bo -t zh --beam 1 --path {}"


def actions_of(parser):
    for action in parser._actions:
        yield action
        for below in action.choices.values() if action.nargs == "A..." else ():
            yield from actions_of(below)


@pytest.mark.parametrize("command", main.COMMANDS)
def test_no_flag_keeps_its_last_value_unannounced(command):
    parser = main.Parser()
    main.add_command(parser, command)
    assert not [action.dest for action in actions_of(parser) if type(action) is _StoreAction]


@pytest.mark.parametrize("flag", ["--hyp", "--baseline"])
def test_a_second_file_is_refused(flag):
    done = run(f"cmpt score --lang zh --ref clean.zh {flag} bom.zh {flag} crlf.zh", cwd=INPUTS, status=2)
    assert f"{flag}: was given twice, as bom.zh and crlf.zh" in done.stderr


def test_a_second_setting_wins_with_a_warning_and_lists_add_up(monkeypatch, caplog):
    monkeypatch.setattr(main.logging.getLogger("fairseq_cmpt"), "handlers", [])
    files = "--train a --valid a --encoder a --out a --annotation b --annotation c d"
    args = main.parse(f"nli train {files} --lr 1 --lr 2 --epochs 3 --epochs 3 -- --dropout 0 --dropout=1".split())
    assert (args.lr, args.annotation) == (2, list(map(Path, "bcd")))
    assert caplog.messages == [
        "--lr was given twice, so 1.0 is ignored for 2.0",
        "--dropout was given twice after --, and only the last counts",
    ]


def test_shards_share_the_lines_and_keep_their_numbers(corpus, data, checkpoint):
    command, sources = GENERATE.format(data, checkpoint), lines_of(corpus / "test.bo-zh.bo")
    outputs = [run(f"{command} --num-shards 2 --shard-id {shard} --unkpen 1").stdout for shard in (0, 1)]
    assert [len(rows(output, "S")) for output in outputs] == [7, 6]
    assert rows("".join(outputs), "S") == sources
    assert "--unkpen has no effect" in outputs[0]


def test_training_names_the_flags_that_it_ignores(data, caplog):
    build_job(data)
    assert "has no effect" not in caplog.text
    build_job(data, "--sentence-avg --num-shards 2 -s bo -t zh --lang-pairs ug-zh")
    ignored = [message.split()[0] for message in caplog.messages if "has no effect" in message]
    assert sorted(ignored) == ["--lang-pairs", "--num-shards", "--sentence-avg"]
