"""A toy corpus, small networks, and the real commands."""

import random
import shlex
import subprocess
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.nn.network import Network
from fairseq_cmpt.text.lines import read_lines
from fairseq_cmpt.text.vocabulary import BOS, EOS, PAD

ROOT = Path(__file__).parent.parent
INPUTS = ROOT / "tests" / "inputs"
SCRIPTS = Path(sysconfig.get_path("scripts"))

# Word i of each language translates word i of the others.
WORDS = {"bo": "ཀཁགངཅཆཇཉ", "zh": "甲乙丙丁戊己庚辛", "ug": "بتجدرسشف"}
TOY_MODEL = (
    "--user-dir fairseq_cmpt --arch cmpt_tiny --encoder-layers 1 --decoder-layers 2 --encoder-embed-dim 64 "
    "--max-source-positions 32 --max-target-positions 32 --dropout 0 --criterion cmpt_joint --max-tokens 512 "
    "--optimizer cmpt_adamw --lr 3e-3 --num-workers 0 --no-epoch-checkpoints --log-format json --cpu "
    "--precision fp32"
)


def sentence(numbers, language):
    return ("" if language == "zh" else " ").join(WORDS[language][number] for number in numbers)


def write_toy_corpus(folder):
    rng = random.Random(0)
    meanings = list(dict.fromkeys(tuple(rng.choices(range(8), k=rng.randint(2, 5))) for _ in range(2500)))
    # 13 is no multiple of 8: some fairseq builds drop such a last batch.
    for split, part in {"test": meanings[-13:], "valid": meanings[-43:-13], "train": meanings[:-43]}.items():
        for pair in ("bo-zh", "ug-zh"):
            for language in pair.split("-"):
                write(folder / f"{split}.{pair}.{language}", [sentence(numbers, language) for numbers in part])
    write(folder / "train.zh", [sentence(rng.choices(range(8), k=6), "zh") for _ in range(100)])
    return folder


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + "\n" for line in lines).encode())
    return path


def lines_of(path):
    return list(read_lines(INPUTS / path))


def run(command, stdin=b"", cwd=None, status=0):
    """Runs an installed program. Its output is decoded without touching line ends."""
    program, *arguments = shlex.split(command)
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run([SCRIPTS / program, *arguments], input=stdin, capture_output=True, cwd=cwd, timeout=300)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def build_job(folder, flags="", task="cmpt_translation"):
    """Sets up what `fairseq-train` would, from its flags."""
    arguments = shlex.split(f"{folder} {TOY_MODEL} --task {task} {flags}")
    cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), arguments))
    torch.manual_seed(0)
    task = tasks.setup_task(cfg.task)
    model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
    for split in ("train", "valid"):
        task.load_dataset(split)
    return SimpleNamespace(cfg=cfg, task=task, model=model, criterion=criterion, **task.datasets)


def small_network(layers=(2, 3), vocabulary_size=40, width=16, **settings):
    """Random everywhere, so that a misplaced bias or gain shows."""
    torch.manual_seed(0)
    stacks = [StackConfig(count, 2 * width, heads=4, max_positions=32) for count in layers]
    network = Network(NetworkConfig(vocabulary_size, width, *stacks, **({"dropout": 0.0} | settings)))
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
    return network


def padded(sentences, left=False):
    length = max(map(len, sentences))
    fill = [[PAD] * (length - len(ids)) for ids in sentences]
    return torch.tensor([pad + ids if left else ids + pad for ids, pad in zip(sentences, fill, strict=True)])


SOURCES = [[BOS, 5, 6, 7, 8, 9, EOS], [BOS, 10, EOS], [BOS, 11, 12, 5, EOS]]
PREVIOUS = [[38, 13, 14], [39, 15, 16, 17, 18], [38]]
