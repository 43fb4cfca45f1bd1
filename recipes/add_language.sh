#!/usr/bin/env bash
# Adds a language to a trained model. Name the old corpus beside the new one, or the old languages are forgotten.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 MODEL OUT CORPUS... [flags of cmpt train]" >&2; exit 2; }

# Stage 2 aligns the new language with the old ones. Stage 1 would undo their translation.
cmpt train --init-from "$1" --out "$2" --shares 0,1,1 "${@:3}"
