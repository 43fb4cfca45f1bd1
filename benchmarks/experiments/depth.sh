#!/usr/bin/env bash
# Does DeepNorm earn its place? Narrow models of 256 and 1,000 layers, beside plain post-LayerNorm. Run it from the clone.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 MULTI30K" >&2; exit 2; }
export OMP_NUM_THREADS=1  # at this width, a second thread only waits
work=runs/depth
[[ -e $work/data ]] || cmpt prepare "$1" --lang-pairs en-de --vocab-size 1000 --out $work/data

shared="--user-dir fairseq_cmpt --task cmpt_translation --criterion cmpt_joint --mlm-weight 0 --contrastive-weight 0 \
--arch cmpt_base --encoder-embed-dim 64 --encoder-ffn-embed-dim 128 --encoder-attention-heads 2 --dropout 0 \
--optimizer cmpt_adamw --lr 5e-4 --lr-scheduler fixed --warmup-updates 40 --clip-norm 1 --max-tokens 400 \
--max-update 300 --valid-lines 200 --num-workers 0 --log-format json --log-interval 10 --no-save"

train() {
    local result=benchmarks/results/depth_$1.json flags="$shared --encoder-layers $3 --decoder-layers $3 ${4:-}"
    [[ -e $result ]] && return
    fairseq-train $work/data $flags --save-dir $work/$1 | tee $work/$1.log
    python -m benchmarks.curves record $work/$1.log "$result" "$2" "$flags"
}
train deepnorm_500 "DeepNorm, 500+500" 500
train deepnorm_128 "DeepNorm, 128+128" 128
train plain_128 "post-LayerNorm, 128+128" 128 --no-deepnorm
python -m benchmarks.curves plot docs/depth.png benchmarks/results/depth_*.json
