"""A toy corpus, small networks, and the real commands. The light install's tests import this, and have no torch."""

import random
import re
import shlex
import subprocess
import sysconfig
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from fairseq_cmpt.formats.lines import read_lines
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.runs.nli.pairs import LABELS
from forking import PATIENCE

BOS, PAD, EOS, UNK = range(4)
ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "stored"
INPUTS = ROOT / "tests" / "inputs"
SCRIPTS = Path(sysconfig.get_path("scripts"))

# This asks for Numba, and not for our own loops: a kernel that does not compile must fail its tests.
needs_kernels = pytest.mark.skipif(not find_spec("numba"), reason="the kernels need Numba")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="the light install has no torch")

# Word i of each language translates word i of the others.
WORDS = {"bo": "ཀཁགངཅཆཇཉ", "zh": "甲乙丙丁戊己庚辛", "ug": "بتجدرسشف"}
TOY_TRAINING = (
    "--user-dir fairseq_cmpt --encoder-layers 1 --encoder-embed-dim 64 --max-source-positions 32 --dropout 0 "
    "--max-tokens 512 --optimizer cmpt_adamw --lr 3e-3 --num-workers 0 --no-epoch-checkpoints --log-format json --cpu "
    "--precision fp32"
)
TOY_MODEL = f"{TOY_TRAINING} --arch cmpt_tiny --decoder-layers 2 --max-target-positions 32 --criterion cmpt_joint"
TOY_ENCODER = f"{TOY_TRAINING} --arch cmpt_encoder --encoder-ffn-embed-dim 256 --encoder-attention-heads 4"
TOY_TASKS = {
    "cmpt_denoising": TOY_MODEL,
    "cmpt_translation": TOY_MODEL,
    "cmpt_tagging": f"{TOY_ENCODER} --criterion cmpt_tagging",
    "cmpt_nli": f"{TOY_ENCODER} --criterion cmpt_classification",
}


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
    for split, part in {"train": meanings[:300], "valid": meanings[-43:-13]}.items():
        for language in ("bo", "ug"):
            write(folder / f"{split}.{language}.conllu", [row for numbers in part for row in tree(numbers, language)])
    return folder


def tree(numbers, language):
    """Even words are nouns, the first word is every word's parent, and only Tibetan has synsets."""
    for place, number in enumerate(numbers):
        misc = f"Synset=thing.n.0{number // 2}" if language == "bo" and number % 2 == 0 else "_"
        pos = "VERB" if number % 2 else "NOUN"
        yield f"{place + 1}\t{WORDS[language][number]}\t_\t{pos}\t_\t_\t{min(place, 1)}\tdep\t_\t{misc}"
    yield ""


def write_toy_pairs(path, count, words, seed=0):
    """The hypothesis's first word gives the label, and the premise has such words too."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        label, premise = rng.randrange(3), " ".join(rng.choices(words, k=rng.randint(2, 5)))
        hypothesis = " ".join([words[label], *rng.choices(words[3:], k=rng.randint(0, 2))])
        rows.append(f"{premise}\t{hypothesis}\t{LABELS[label]}")
    return write(path, ["premise\thypothesis\tlabel", *rows])


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + "\n" for line in lines).encode())
    return path


def lines_of(path):
    return list(read_lines(INPUTS / path))


def damage(path):
    """Leaves the file readable, but for its checksums."""
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + b"flipped" + data[len(data) // 2 + 7 :])


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(command, stdin=b"", cwd=None, status=0, installed=False):
    """Runs a command in a fork (see forking.py), or as `installed`. Its output keeps its line ends."""
    program, *arguments = shlex.split(command)
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    program = SCRIPTS / program if installed else program
    done = subprocess.run([program, *arguments], input=stdin, capture_output=True, cwd=cwd, timeout=PATIENCE)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def shell(line, **options):
    return run(f"bash -ec {shlex.quote(line)}", **options)


@contextmanager
def started(command, log, ready):
    """Starts an installed command, and yields it with its descendants once it is `ready`."""
    program, *arguments = shlex.split(command)
    with log.open("ab") as output:
        process = psutil.Popen([SCRIPTS / program, *arguments], stdout=output, stderr=subprocess.STDOUT)
    family = []
    try:
        deadline = time.monotonic() + PATIENCE
        while not ready():
            assert process.poll() is None, log.read_text()[-3000:]
            assert time.monotonic() < deadline
            time.sleep(0.05)
        family = process.children(recursive=True)
        yield process, family
    finally:
        for member in [*family, *(process.children(recursive=True) if process.poll() is None else ()), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def rows(output, kind):
    """The text of fairseq's S-, T- or D- rows, in the input's order."""
    found = re.findall(rf"^{kind}-(\d+)\t(?:.*\t)?(.*)$", output, re.MULTILINE)
    return [text for _, text in sorted(found, key=lambda row: int(row[0]))]


def build_job(folder, flags="", task="cmpt_translation"):
    """Sets up what `fairseq-train` would, from its flags."""
    import torch
    from fairseq import options, tasks
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf

    arguments = shlex.split(f"{folder} {TOY_TASKS[task]} --task {task} {flags}")
    cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), arguments))
    torch.manual_seed(0)
    task = tasks.setup_task(cfg.task)
    model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
    for split in ("train", "valid"):
        task.load_dataset(split)
    return SimpleNamespace(cfg=cfg, task=task, model=model, criterion=criterion, **task.datasets)


def small_network(layers=(2, 3), vocabulary_size=40, width=16, **settings):
    """Random everywhere, so that a misplaced bias or gain shows."""
    import torch

    from fairseq_cmpt.nn.network import Network

    torch.manual_seed(0)
    stacks = [StackConfig(count, 2 * width, heads=4, max_positions=32) for count in layers]
    network = Network(NetworkConfig(vocabulary_size, width, *stacks, **({"dropout": 0.0, "pad": PAD} | settings)))
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
    return network


def padded(sentences, left=False):
    import torch

    length = max(map(len, sentences))
    fill = [[PAD] * (length - len(ids)) for ids in sentences]
    return torch.tensor([pad + ids if left else ids + pad for ids, pad in zip(sentences, fill, strict=True)])


SOURCES = [[BOS, 5, 6, 7, 8, 9, EOS], [BOS, 10, EOS], [BOS, 11, 12, 5, EOS]]
PREVIOUS = [[38, 13, 14], [39, 15, 16, 17, 18], [38]]
