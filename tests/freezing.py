"""What `cmpt train` and `cmpt nli train` tell `fairseq-train`, with no training. Release 2 wrote the stored answers."""

import json
import re
import shlex
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from fairseq_cmpt.cli.main import main
from fairseq_cmpt.runs import stages
from fairseq_cmpt.runs.synthetic import Writer
from helpers import WORDS, tree, write, write_toy_pairs
from storing import STORED

FROZEN = STORED / "format2/arguments.json"
_NLI = "nli train --train train --valid valid --keep leak --encoder model"
COMMANDS = [
    *(f"train data --preset {preset} --updates 900" for preset in ("demo", "quick", "tiny", "small", "base")),
    *(f"train {corpus} {budget}" for corpus in ("data", "much_text", "no_valid") for budget in ("", "--minutes 20")),
    "train long_valid --updates 50 --seed 7 --lang-pairs zh-bo",
    "train much_text --updates 300 --objectives pos --shares 1,2,3 --processes 2",
    "train much_text --updates 300 --shares 5,45,50 --back-translate 40 --teacher model",
    "train data --updates 50 -- --dropout 0.25 --warmup-updates 7 --mask-rate 3e-1 --fp16 --no-quick-start --cpu",
    "train data --updates 50 -- --optimizer=adam --adam-betas '(0.9, 0.9)' --lr-scheduler inverse_sqrt --wd 0.2",
    "train data -- -a cmpt_small --max-sentences 16 --update-freq 2 --no-save --max-epoch 3 --no-mixed-batches",
    "train data --updates 50 -- --encoder-layers 100 --joining 0.1 --parting 0 --no-deepnorm --max-update 9",
    "train much_text --updates 50 --init-from model",
    "train much_text --updates 50 --init-from model --lora 4 -- --learning-rate 2e-5",
    "train data --updates 50 --init-from nli_model --preset tiny",
    "train --recipe finished",
    "train --recipe finished --seed 3 -- --dropout 0.2 --no-quick-start --mask-rate 0.2",
    "train --recipe finished --updates 77 -- --warmup-updates 3",
    "train --recipe finished --shares 1,1,2 --objectives pos",
    "train --recipe finished --preset small --lang-pairs zh-bo",
    _NLI,
    f"{_NLI} --annotation words.conllu --objectives pos --epochs 2 --batch-size 8 --heads-lr 1e-3 --seed 2",
    f"{_NLI} --annotation words.conllu --objectives pos -- --optimizer adam --lr 1e-4 --update-freq 2",
    f"{_NLI} --label-loss plain -- --no-rising-lr --encoder-layers 1",
]


def write_inputs(folder):
    for name in ("model", "nli_model", "finished"):
        shutil.copytree(STORED / "format2" / name, folder / name)
    for name in ("data", "much_text", "no_valid", "long_valid"):
        path = shutil.copytree(STORED / "format2/data", folder / name) / "report.json"
        texts = (report := json.loads(path.read_bytes()))["texts"]
        if name == "much_text":
            texts["zh"]["splits"]["train"] = [["news", 50_000]]
        if name == "no_valid":
            del texts["bo-zh"]["splits"]["valid"]
        if name == "long_valid":
            texts["bo-zh"]["pieces"] = {"train": 10_000, "valid": 900}
        path.write_text(json.dumps(report))
    for split, count in (("train", 200), ("valid", 9)):
        write_toy_pairs(folder / split, count, WORDS["bo"], count)
    write(folder / "words.conllu", [row for number in range(70) for row in tree((number % 8, 1, 2), "bo")])


def settings_by_stage(command, monkeypatch):
    """Run it in a folder from `write_inputs`. As in fairseq, the last of two flags counts."""
    found = {}

    @contextmanager
    def running(words, log, **_):
        settings = found[log.parent.name] = _effective(words)
        if log.parent.name == "finetune":
            raise SystemExit
        budget = {"updates": settings.get("max-update"), "seconds": settings.get("max-seconds")}
        progress = {"budget": budget, "updates": int(budget["updates"] or 11), "seconds": 5, "epoch": 3}
        status = {"progress": progress | {"validations": [], "ended_by": "updates"}, "launch": 1, "warnings": []}
        log.with_name("progress.json").write_text(json.dumps(status))
        yield SimpleNamespace(wait=lambda _: None)

    monkeypatch.setattr(stages, "running", running)
    for name in ("teach", "back_translate"):
        monkeypatch.setattr(Writer, name, lambda *_: 2.0)
    before, *after = shlex.split(command.replace(" -- ", " --out run -- ") + " --out run" * (" -- " not in command))
    with suppress(SystemExit):
        main([before, *after])
    return found


def _effective(words):
    settings = {}
    for word in " ".join(words[[Path(word).name for word in words].index("fairseq-train") + 2 :]).split(" --"):
        name, value = [*re.split("[ =]", word.removeprefix("--"), maxsplit=1), True][:2]
        with suppress(ValueError):
            value = value if value is True else float(value)
        settings[name] = value
    settings.pop("follow", None)  # names a file, and test_repeating.py checks what it does
    return settings
