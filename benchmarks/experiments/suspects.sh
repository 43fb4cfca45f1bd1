#!/usr/bin/env bash
# Why linguistic pre-training hurt NLI, on SNLI's dev set. Most trials mend one suspect of `paper`; `gentle` is the
# product's way. Run it from the clone.
# A trial is named with its seed, like paper_1. With no names, all are run.
set -euo pipefail
(($#)) || { echo "usage: $0 SNLI [TRIAL...]" >&2; exit 2; }
train=("$1"/snli_1.0_train*.jsonl*) dev=("$1"/snli_1.0_dev.jsonl*) trials=("${@:2}")
work=runs/suspects results=benchmarks/results/suspects

paper="--tagging-updates 60" gentle="--tagging-updates 60 --tagging-lr 2e-5 --head-factor 100"
declare -A flags=(
    [none_short]="" [none]="--updates 185" [paper]=$paper [gentle]=$gentle
    [plain_loss]="$paper --tagging-loss plain"
    [heads_first]="$paper --heads-first 60 --head-factor 20"
    [low_rate]="$paper --tagging-lr 2e-5 --head-factor 5" [paired]="$paper --shown paired"
    [parent_pieces]="$paper --objectives parent" [parent_pointer]="$paper --objectives parent --parent-head pointer"
    [alongside]="--updates 185 --tagging-weight 0.1 --head-factor 20 --tagging-loss plain"
    [paper_long]="$paper --updates 250"
    [none_8000]="--pairs 8000 --updates 250" [gentle_8000]="--pairs 8000 --updates 190 $gentle"
    [none_22584]="--pairs 22584 --updates 706" [gentle_22584]="--pairs 22584 --updates 530 $gentle --tagging-updates 176"
    [twelve_paper]="--layers 12 --updates 0 --tagging-updates 60 --tagging-lr 6e-5"
    [twelve_gentle]="--layers 12 --updates 0 $gentle"
)
((${#trials[@]})) || trials=($(printf '%s_1\n' "${!flags[@]}") {none,gentle}_{2,3})

if [[ ! -e $work/data ]]; then
    cmpt import google-bert/bert-base-cased --out $work/encoder --overwrite
    cmpt nli prepare --train "${train[0]}" --valid "${dev[0]}" --encoder $work/encoder --objectives pos,parent,synset --out $work/data
fi
for trial in "${trials[@]}"; do
    [[ -e $results/$trial.json ]] ||
        python -m benchmarks.suspects $work/encoder $work/data "$results/$trial.json" --seed "${trial##*_}" ${flags[${trial%_*}]}
done
