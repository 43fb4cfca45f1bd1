from dataclasses import asdict

import pytest

from fairseq_cmpt.models.timetable import Timetable
from fairseq_cmpt.runs.stages import StageBar
from fairseq_cmpt.saved.progress import Budget, Progress, Status, Trace, Validation


def timetable(budget, **settings):
    return Timetable(Progress(budget), **{"check_interval": 10, "warmup_updates": 10, "decay_share": 0.4} | settings)


def train(table, seconds_of=lambda update: 1, score_at=lambda update: update, until=10_000):
    """Returns the rate of each update."""
    rates, progress = [], table.progress
    while not progress.ended_by and progress.updates < until:
        rates.append(table.use_rate(progress.updates))
        if table.advance(progress.updates + 1, progress.seconds + seconds_of(progress.updates)):
            table.note(Validation(progress.updates, loss=1, score=score_at(progress.updates)))
    return rates


def test_the_rate_warms_up_holds_and_decays():
    table = timetable(Budget(100))
    rates = train(table)
    assert rates == pytest.approx([min(n / 10, 1, (100 - n) / 40) for n in range(100)])
    assert (table.progress.decay_update, table.progress.ended_by) == (60, "updates")
    assert [check.updates for check in table.progress.validations] == list(range(10, 101, 10))


@pytest.mark.parametrize("budget", [Budget(updates=40), Budget(seconds=40)])
def test_a_short_budget_shortens_the_warm_up(budget):
    rates = train(timetable(budget, warmup_updates=1000, warmup_share=0.125))
    assert rates.index(1) == 5


@pytest.mark.parametrize("slowing", [1, 3, 0.2])
def test_a_deadline_holds_when_the_speed_changes_halfway(slowing):
    table = timetable(Budget(seconds=180))
    table.progress.closing_seconds = 4
    rates = train(table, lambda update: 0.1 if update < 900 else 0.1 * slowing)
    assert table.progress.seconds + 4 == pytest.approx(180, abs=0.31)
    assert table.progress.ended_by == "clock"
    assert max(rates) == 1 and rates[-1] < 0.01


def test_an_open_budget_ends_after_valid_goes_flat_and_the_rate_has_decayed():
    table = timetable(Budget())
    rates = train(table, score_at=lambda update: min(update, 40))
    assert (table.progress.decay_update, table.progress.updates, table.progress.ended_by) == (80, 160, "flat")
    assert rates[80:] == pytest.approx([n / 80 for n in range(80, 0, -1)])


def test_patience_survives_a_resume():
    whole, first = timetable(Budget()), timetable(Budget())
    rates = train(whole, score_at=lambda _: 1)
    begun = train(first, score_at=lambda _: 1, until=35)
    resumed = timetable(Budget())
    resumed.progress = Progress.of(asdict(first.progress))
    assert begun + train(resumed, score_at=lambda _: 1) == rates


def test_only_a_budget_with_room_takes_a_finished_stage_further():
    table = timetable(Budget(50))
    train(table)
    for spent in (Budget(50), Budget(20), Budget(seconds=30)):
        table.set_budget(spent)
        assert table.progress.ended_by
    table.set_budget(Budget(100))
    assert train(table) == pytest.approx([min(1, (100 - n) / 40) for n in range(50, 100)])


def test_a_resumed_stages_bar_takes_its_speed_from_the_new_updates():
    with StageBar("stage", Budget(1300)) as shown:
        for updates in (1200, 1210):
            shown.show(Status(Progress(updates=updates)))
        assert "1210/1300 [00:10<01:30" in shown.bar.format_meter(**shown.bar.format_dict | {"elapsed": 10})


@pytest.mark.parametrize("budget", [Budget(seconds=100), Budget()])
def test_a_trace_repeats_a_stage_whatever_the_clock_and_valid_say(budget):
    first = timetable(budget, warmup_share=0.05)
    rates = train(first, lambda update: 0.3 + update % 3, lambda update: min(update, 40))
    again = timetable(Budget(first.progress.updates), check_interval=1000, trace=Trace.of(first.progress))
    assert train(again) == rates != train(timetable(Budget(first.progress.updates)))
    assert Trace.of(again.progress) == Trace.of(first.progress)


@pytest.mark.parametrize("decay_share", [0, 0.4])
def test_a_trace_eases_the_noise_off_as_its_stage_did(decay_share):
    first = timetable(Budget(), decay_share=decay_share)
    train(first, score_at=lambda update: min(update, 40))
    again = timetable(Budget(first.progress.updates), decay_share=decay_share, trace=Trace.of(first.progress))
    train(again)
    assert 0 < again.noise_ceiling == first.noise_ceiling < 0.2
