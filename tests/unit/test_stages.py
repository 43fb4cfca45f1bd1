"""A stage's progress bar."""

from tqdm import tqdm

from fairseq_cmpt.pipeline.stages import show_progress


def test_a_resumed_run_takes_its_speed_from_the_new_updates():
    log = [
        b"INFO | fairseq.trainer | Loaded checkpoint run/checkpoint_last.pt (epoch 10 @ 1200 updates)\n",
        b'INFO | train_inner | {"epoch": 10, "loss": "3.9", "num_updates": "1210"}\n',
    ]
    with tqdm(total=1300, mininterval=3600) as bar:
        show_progress(log, bar)
        assert "1210/1300 [00:10<01:30" in tqdm.format_meter(**bar.format_dict | {"elapsed": 10})
