import importlib
import os
import platform
import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from importlib import metadata, util

from fairseq_cmpt import __version__
from fairseq_cmpt.corpus.annotation import DEFAULT_PIPELINE, first_synset
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.support.errors import FULL_INSTALL, UserError

_FOR_TRANSLATING = ("ctranslate2", "numpy", "sentencepiece", "sacrebleu", "babel", "starlette")
_FOR_TRAINING = ("torch", "numba", "hydra-core", "nltk")
_EXTRAS = {"transformers": "huggingface", "spacy": "annotate", "tensorboard": "tensorboard"}
_PROBLEM = "PROBLEM"


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if it finds a problem."


def run(args: Namespace) -> int:
    rows = [
        ("fairseq_cmpt", __version__),
        ("python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
        *_versions(_FOR_TRANSLATING),
    ]
    if util.find_spec("torch"):
        rows += [*_versions([*_FOR_TRAINING, *_EXTRAS]), *_fairseq(), *_language_data(), *_hardware()]
    else:
        rows.append(("torch", f"not installed, so this only translates, scores and serves; to train, {FULL_INSTALL}"))
    for label, state in rows:
        print(f"{label:<16}{state}")
    return int(any(label == _PROBLEM for label, _ in rows))


def _versions(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        try:
            yield name, metadata.version(name)
        except metadata.PackageNotFoundError:
            if name in _EXTRAS:
                yield name, f"not installed; optional, with: pip install '.[{_EXTRAS[name]}]'"
            else:
                yield _PROBLEM, f"{name} is missing; in the clone, run: pip install ."


def _fairseq() -> Iterator[tuple[str, str]]:
    claimants = set(metadata.packages_distributions().get("fairseq", []))
    if others := sorted(name for name in claimants if name.replace("-", "_") != "fairseq_cmpt"):
        remedy = f"pip uninstall {' '.join(others)}, then pip install --force-reinstall --no-deps ."
        yield _PROBLEM, f"the name fairseq is also claimed by {', '.join(others)}; {remedy}"
    try:
        fairseq = importlib.import_module("fairseq")
        importlib.import_module("fairseq_cmpt.tasks.translation")
    except Exception as error:  # a broken install can fail in any way, and saying so is this command's job
        yield _PROBLEM, f"fairseq does not import ({error!r}); install again into a new environment"
        return
    is_ours = util.find_spec("fairseq.restricted_load") is not None
    yield (
        "fairseq",
        f"{fairseq.__version__}, {'mended' if is_ours else 'not our build'}, at {fairseq.__path__[0]}",
    )


def _language_data() -> Iterator[tuple[str, str]]:
    has_pipeline = util.find_spec(DEFAULT_PIPELINE) is not None
    missing = f"not installed; optional, with: python -m spacy download {DEFAULT_PIPELINE}"
    yield DEFAULT_PIPELINE, metadata.version(DEFAULT_PIPELINE) if has_pipeline else missing
    try:
        first_synset("lady", "NOUN")
        yield "wordnet", "installed"
    except (UserError, ImportError):
        yield "wordnet", "not installed; optional, with: python -m nltk.downloader wordnet"
    except OSError as error:
        yield "wordnet", f"unreadable ({error}); optional, with: python -m nltk.downloader --force wordnet"


def _hardware() -> Iterator[tuple[str, str]]:
    import torch

    from fairseq_cmpt.nn.hardware import default_device, limit_threads
    from fairseq_cmpt.nn.layers import apex_layer_norm
    from fairseq_cmpt.nn.linear import chosen_precision

    capability = torch.backends.cpu.get_cpu_capability()
    limit_threads()
    cores = f"{usable_cores()} of {os.cpu_count()} cores usable"
    yield "cpu", f"{cores}, {torch.get_num_threads()} threads in use, {capability}"
    yield from _gpus()
    device = default_device().type
    yield "precision", f"training multiplies in {chosen_precision('auto', device)}"
    yield "cpu kernels", _kernels()
    yield "apex LayerNorm", "on" if device == "cuda" and apex_layer_norm() else "off; optional, and for GPUs only"


def _kernels() -> str:
    from fairseq_cmpt.nn.kernels.library import NoKernels, load_kernels

    try:
        load_kernels()
    except NoKernels as cause:
        return f"off, which is slower: {cause}"
    return "on"


def _gpus() -> Iterator[tuple[str, str]]:
    import torch

    from fairseq_cmpt.nn.hardware import REINSTALL, visible_gpus

    if not visible_gpus():
        is_unseen = not torch.backends.cuda.is_built() and shutil.which("nvidia-smi")
        yield "gpu", f"none: NVIDIA's driver is here, but torch has no CUDA; {REINSTALL}" if is_unseen else "none"
    for gpu in visible_gpus():
        try:
            if gpu.fault:
                raise RuntimeError(gpu.fault)
            ones = torch.ones(8, 8, device=gpu.device)
            (ones @ ones).sum().item()  # only a real product finds a broken cuBLAS, or a GPU that is full or taken
            free, total = (size / 1e9 for size in torch.cuda.mem_get_info(gpu.device))
            yield "gpu", f"{gpu.device}, {gpu.name}, {free:.0f} of {total:.0f} GB free"
        except RuntimeError as error:
            yield _PROBLEM, f"cannot use {gpu.device}, {gpu.name}: {str(error).splitlines()[0]}"
