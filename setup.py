"""Builds one pure-Python wheel: fairseq_cmpt, and the official fairseq 0.12.2 with our mends."""

import sys
from pathlib import Path

from setuptools import find_namespace_packages, setup

sys.path.insert(0, str(Path(__file__).parent))

from fairseq_patches.build import build_mended_fairseq

MENDED = "fairseq_patches/mended"

build_mended_fairseq(Path(MENDED))
setup(
    packages=find_namespace_packages(".", include=["fairseq_cmpt*"], exclude=["*.__pycache__"])
    + find_namespace_packages(MENDED, exclude=["*.__pycache__"]),
    package_dir={
        "fairseq_cmpt": "fairseq_cmpt",
        "fairseq": f"{MENDED}/fairseq",
        "fairseq_cli": f"{MENDED}/fairseq_cli",
    },
    package_data={"": ["*.yaml", "*.html", "*.css", "*.js", "LICENSE", "py.typed"]},
)
