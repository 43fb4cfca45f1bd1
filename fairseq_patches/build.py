"""Fetches the official fairseq wheel, unpacks its Python part and mends it."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from .edits import EDITS

WHEEL_SHA256 = "08fa308c760f995cdc13d9c385e2b9d923a78b48275d8b4d78f3a854c71a8f29"
WHEEL_VARIABLE = "CMPT_FAIRSEQ_WHEEL"
HERE = Path(__file__).parent


def build_mended_fairseq(destination: Path) -> None:
    """Leaves `fairseq` and `fairseq_cli` in `destination`, unless it holds this very build."""
    stamp = destination / "stamp"
    if stamp.exists() and stamp.read_text() == _digest_of_patches():
        return
    shutil.rmtree(destination, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(_official_wheel(Path(scratch)), destination)
    for edit in EDITS:
        edit.apply(destination)
    shutil.copytree(HERE / "added", destination, dirs_exist_ok=True)
    stamp.write_text(_digest_of_patches())


def _digest_of_patches() -> str:
    sources = sorted([*HERE.glob("*.py"), *HERE.glob("added/**/*.py")])
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _official_wheel(scratch: Path) -> Path:
    wheel = Path(os.environ[WHEEL_VARIABLE]) if WHEEL_VARIABLE in os.environ else _download(scratch)
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
        raise SystemExit(f"{wheel} is not the official fairseq 0.12.2 wheel for cp38 manylinux1_x86_64")
    return wheel


def _download(scratch: Path) -> Path:
    # The platform is fixed because only the Python files are kept, and one hash covers every machine.
    options = ["--no-deps", "--only-binary", ":all:", "--python-version", "3.8", "--platform", "manylinux1_x86_64"]
    command = [sys.executable, "-m", "pip", "download", "fairseq==0.12.2", "--dest", str(scratch), *options]
    if subprocess.run(command).returncode:
        raise SystemExit(f"could not download fairseq 0.12.2; offline, set {WHEEL_VARIABLE} to its wheel")
    return next(scratch.glob("fairseq-*.whl"))


def _unpack(wheel: Path, destination: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            is_source = name.startswith(("fairseq/", "fairseq_cli/")) and name.endswith((".py", ".yaml"))
            if is_source and not name.startswith("fairseq/examples/"):
                archive.extract(name, destination)
        (destination / "fairseq/LICENSE").write_bytes(archive.read("fairseq-0.12.2.dist-info/LICENSE"))
