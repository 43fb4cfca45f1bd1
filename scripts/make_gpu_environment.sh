#!/usr/bin/env bash
# Installs the clone, without a network, into an environment that borrows every library from a Python that is there.
# That Python is left as it was. Usage: make_gpu_environment.sh PYTHON FOLDER
set -euo pipefail
python=$1 folder=$2
"$python" -c 'import setuptools, sys; sys.exit(int(setuptools.__version__.split(".")[0]) < 77)' ||
    { echo "$python needs setuptools 77 or later; upgrade that, or name another Python with PYTHON=" >&2; exit 1; }
"$python" -m venv --clear --without-pip "$folder"
packages=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$python" -c 'import sys; print(*filter(None, sys.path), sep="\n")' > "$packages/borrowed.pth"
"$folder/bin/python" -m pip install --quiet --no-index --no-deps --no-build-isolation --editable .
