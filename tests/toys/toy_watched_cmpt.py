"""`cmpt`, which also says whether it holds GPU memory as it starts each stage, and at its end."""

import sys

import torch

from fairseq_cmpt.cli.main import main


def report(moment):
    holds = any(torch._C._cuda_hasPrimaryContext(gpu) for gpu in range(torch.cuda.device_count()))
    print(f"{moment}: {'holds' if holds else 'holds no'} GPU memory", file=sys.stderr)


def report_stages(event, details):
    if event == "subprocess.Popen" and "fairseq-train" in str(details[1]):
        report("stage")


if __name__ == "__main__":
    sys.addaudithook(report_stages)
    status = main()
    report("end")
    sys.exit(status)
