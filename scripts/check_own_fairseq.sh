#!/usr/bin/env bash
# Prepares, trains, resumes and generates through --user-dir, on the unmended fairseq of another environment.
# To make one:
#   micromamba create -p ENV -c conda-forge python=3.10 fairseq 'pytorch=*=cpu*' pip
#   ENV/bin/pip install -r requirements/runtime.txt -r requirements/training.txt
set -euo pipefail
(($# == 1 || $# == 2)) || { echo "usage: $0 ENV [WORK_FOLDER]" >&2; exit 2; }
clone=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(cd "$1/bin" && pwd):$PATH
work=${2:-$(mktemp -d)}
mkdir -p "$work"
cd "$work"
[[ -z $(ls -A) ]] || { echo "$work is not empty; name a new folder" >&2; exit 2; }
unset PYTHONPATH
echo "The logs are in $work"

fail() { echo "FAILED: $1" >&2; exit 1; }

# Runs a command into NAME.log.
step() {
    echo "$1"
    "${@:2}" > "$1.log" 2>&1 || { tail -n 20 "$1.log" >&2; fail "$1"; }
}

cmpt() { PYTHONPATH=$clone python -m fairseq_cmpt "$@"; }

# The translations in fairseq's output, in the input's order.
translations() { sed -n 's/^D-//p' "$1.log" | sort -n | cut -f 3; }

python - << 'END'
import platform
import random
from importlib import metadata
from pathlib import Path

if "fairseq-cmpt" in {one.name for one in metadata.distributions()}:
    raise SystemExit("this environment has our own, mended fairseq; name another")
print("Python", platform.python_version(), *(f"{name} {metadata.version(name)}" for name in ("fairseq", "torch")))

# Each Tibetan letter translates one Chinese character.
rng = random.Random(0)
lines = list(dict.fromkeys(tuple(rng.choices(range(8), k=rng.randint(2, 5))) for _ in range(2500)))
Path("corpus").mkdir()
for split, part in {"train": lines[:-26], "valid": lines[-26:-13], "test": lines[-13:]}.items():
    for language, words in {"bo": "ཀཁགངཅཆཇཉ", "zh": "甲乙丙丁戊己庚辛"}.items():
        text = "".join(" ".join(words[number] for number in line) + "\n" for line in part)
        Path(f"corpus/{split}.bo-zh.{language}").write_text(text, encoding="utf-8")
END

task=(data --user-dir "$clone/fairseq_cmpt" --task cmpt_translation --cpu --num-workers 0)
training=(
    --arch cmpt_tiny --encoder-layers 1 --decoder-layers 1 --encoder-embed-dim 64 --dropout 0 --criterion cmpt_joint
    --lang-pairs bo-zh --max-tokens 512 --optimizer cmpt_adamw --lr 3e-3 --lr-scheduler inverse_sqrt --warmup-updates 50
    --score-valid --best-checkpoint-metric chrf --maximize-best-checkpoint-metric --validate-interval 5
    --save-interval 5 --no-epoch-checkpoints --log-format json --save-dir run
)
using=(-s bo -t zh --path run/checkpoint_last.pt)

step prepare cmpt prepare corpus --out data
step train fairseq-train "${task[@]}" "${training[@]}" --max-update 300
step resume fairseq-train "${task[@]}" "${training[@]}" --max-update 600
grep -q 'Loaded checkpoint .* @ 300 updates' resume.log || fail "the run started anew"
grep -q '"valid_chrf"' resume.log || fail "validation was not scored"
fairseq-train "${task[@]}" "${training[@]}" --max-update 600 --max-seconds 60 > refusal.log 2>&1 || true
grep -q 'error: --max-seconds needs' refusal.log || fail "a flag that needs our mends was not refused"
step generate fairseq-generate "${task[@]}" "${using[@]}"
step interactive fairseq-interactive "${task[@]}" "${using[@]}" --input corpus/test.bo-zh.bo
step translate cmpt translate run/checkpoint_last.pt --to zh --input corpus/test.bo-zh.bo --output test.hyp
for command in generate interactive; do
    translations $command | diff - test.hyp || fail "fairseq-$command and cmpt translate disagree"
done
right=$(paste test.hyp corpus/test.bo-zh.zh | awk -F '\t' '$1 == $2' | wc -l)
((right >= 7)) || fail "only $right of 13 translations are right"
echo "All of it works: $right of 13 translations are right"
