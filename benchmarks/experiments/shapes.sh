#!/usr/bin/env bash
# Deep and narrow against shallow and wide, at 2.4 million parameters, with and without DeepNorm. The rate is held, so
# one run can be read at any update and at any time. Run it from the clone, on cores that do nothing else.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 CORPUS PAIR UPDATES [RUN...], where a run is like 6_DeepNorm" >&2; exit 2; }
for name in "${@:4}"; do
    [[ $name =~ ^(2|6|12|24)_(DeepNorm|post-LayerNorm)$ ]] || { echo "there is no run $name" >&2; exit 2; }
done
work=runs/shapes/$2 results=benchmarks/results/shapes/$2_$3
[[ -e $work/data ]] || cmpt prepare "$1" --lang-pairs "$2" --vocab-size 8000 --out "$work/data"

shared="--user-dir fairseq_cmpt --task cmpt_translation --criterion cmpt_joint --mlm-weight 0 --contrastive-weight 0 \
--label-smoothing 0.1 --sampled-softmax 512 --arch cmpt_tiny --quick-start --dropout 0 --mixed-batches --max-tokens 2048 \
--optimizer cmpt_muon --weight-decay 0.1 --clip-norm 1 --lr 5e-3 --lr-scheduler cmpt_hold --warmup-updates 50 \
--decay-share 0 --max-update $3 --validate-interval 1000000 --validate-interval-updates 50 --valid-lines 300 \
--num-workers 0 --log-format json --log-interval 10 --no-save"

for shape in 2:160:320 6:112:176 12:80:192 24:64:96; do
    IFS=: read -r layers width feed_forward <<< "$shape"
    for norm in DeepNorm post-LayerNorm; do
        name=${layers}_$norm
        [[ -e $results/$name.json || ($# -gt 3 && " ${*:4} " != *" $name "*) ]] && continue
        flags="$shared --encoder-layers $layers --decoder-layers $layers --encoder-embed-dim $width \
--encoder-ffn-embed-dim $feed_forward --encoder-attention-heads $((width / 16))"
        [[ $norm == DeepNorm ]] || flags+=" --no-deepnorm"
        fairseq-train "$work/data" $flags --save-dir "$work/$name" > "$work/$name.log"
        python -m benchmarks.curves record "$work/$name.log" "$results/$name.json" "$layers+$layers of width $width, $norm" "$flags"
    done
done
python -m benchmarks.curves table $(ls -v "$results"/*.json)
