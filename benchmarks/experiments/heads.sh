#!/usr/bin/env bash
# How well each tagging head learns its labels, from all of BERT, in one pass over the sentences of SNLI's first PAIRS
# pairs. spaCy and WordNet label both those and the 1,000 dev sentences that are scored. Run it from the clone.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 SNLI PAIRS NAME [flags of fairseq-train]" >&2; exit 2; }
train=("$1"/snli_1.0_train*.jsonl*) dev=("$1"/snli_1.0_dev.jsonl*)
work=runs/heads_$2 result=benchmarks/results/heads/$3_$2.json
[[ -e $result ]] && { echo "$result exists; remove it to run again"; exit; }

if [[ ! -e $work/data ]]; then
    mkdir -p "$work"
    gzip -cdf "${train[0]}" | sed -n "1,$2p" > "$work/train.jsonl"
    cmpt import google-bert/bert-base-cased --out "$work/encoder" --overwrite
    cmpt nli prepare --train "$work/train.jsonl" --valid "${dev[0]}" --encoder "$work/encoder" \
        --objectives pos,parent,synset --out "$work/data"
fi
updates=$(python -c "import json, sys; print(-(-json.load(sys.stdin)['annotation']['train.text']['sentences'] // 32))" < "$work/data/report.json")
flags="--user-dir fairseq_cmpt --task cmpt_tagging --criterion cmpt_tagging --arch cmpt_encoder --batch-size 32 \
--optimizer cmpt_adamw --adam-betas 0.9,0.999 --weight-decay 0.01 --lr 6e-5 --clip-norm 1 --lr-scheduler cmpt_hold \
--warmup-updates $((updates / 8)) --decay-share 0.875 --max-update $updates --num-workers 0 --log-format json \
--log-interval 20 --no-save ${*:4}"
fairseq-train "$work/data" --init-from "$work/encoder" $flags --save-dir "$work/$3" | tee "$work/$3.log"
python -m benchmarks.curves record "$work/$3.log" "$result" "$3" "$flags"
