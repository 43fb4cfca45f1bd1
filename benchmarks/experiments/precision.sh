#!/usr/bin/env bash
# Do 16-bit products cost quality? 1,000 updates in each precision, with three seeds. Run it from the clone.
# fp32 and bf16 run without the compiled kernels. A processor without bf16 emulates it, three times as slowly.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 MULTI30K" >&2; exit 2; }
work=runs/precision
[[ -e $work/data ]] || cmpt prepare "$1" --lang-pairs en-de --vocab-size 4000 --out $work/data

for seed in 1 2 3; do
    for precision in int16 bf16 fp32; do
        name=${precision}_$seed
        [[ -e benchmarks/results/precision_$name.json ]] && continue
        flags="--user-dir fairseq_cmpt --task cmpt_translation --criterion cmpt_joint --mlm-weight 0 \
--contrastive-weight 0 --label-smoothing 0.1 --arch cmpt_tiny --optimizer cmpt_adamw --lr 2e-3 \
--lr-scheduler inverse_sqrt --warmup-updates 200 --clip-norm 1 --max-tokens 512 --max-update 1000 \
--validate-interval 1000 --num-workers 0 --log-format json --log-interval 100 --no-save --precision $precision --seed $seed"
        CMPT_NO_KERNELS=${precision#int16} fairseq-train $work/data $flags --save-dir $work/$name | tee $work/$name.log
        python -m benchmarks.curves record $work/$name.log benchmarks/results/precision_$name.json "$precision" "$flags"
    done
done
grep valid_nll benchmarks/results/precision_*.json
