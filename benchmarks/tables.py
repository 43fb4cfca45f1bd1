"""The docs' tables: the experiments that each takes, and the rows that it makes of their results."""

from collections.abc import Callable, Iterator
from statistics import fmean, median, stdev
from types import UnionType
from typing import Any, NamedTuple

from benchmarks.aligning import AligningSpeed, FromDocuments, Mismatched, PeopleAligned, RunningText
from benchmarks.bench import Measurement
from benchmarks.domains import OtherDomain
from benchmarks.estimates import Estimates
from benchmarks.experiments import Experiment
from benchmarks.formats import Formats
from benchmarks.quality import NLI, Ablation, Training, ZeroShot
from benchmarks.references import References
from benchmarks.repairs import Repairs
from benchmarks.results import Result
from benchmarks.scale import Scale
from benchmarks.spellings import Spellings, SpellingsOnMoreLines
from benchmarks.tags import Tags
from benchmarks.training_speed import TrainingSpeed
from benchmarks.translating_speed import FasterModel, TranslatingSpeed
from benchmarks.updating import LargeMemory, Selecting, Updating

Row = dict[str, str]  # each cell under its column's heading

_METRICS = {"chrf": "chrF", "bleu": "BLEU", "tokenised_bleu": "tokenised BLEU"}
_LANGUAGES = {
    "bo": "Tibetan",
    "bzd": "Bribri",
    "chr": "Cherokee",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "gn": "Guarani",
    "hsb": "Upper Sorbian",
    "mn": "Mongolian",
    "ug": "Uyghur",
    "zh": "Chinese",
}


def _headline(experiment: Experiment, result: Result) -> Iterator[Row]:
    published = next(iter(experiment.published), None)
    split, metric = published[:2] if published else ("test", "chrf")
    for direction, scores in result.figures[split].items():
        yield {
            "Text": experiment.title,
            "Direction": _direction(direction),
            "Minutes × cores": f"{result.figures['minutes']:.0f} × {result.settings['cores']}",
            "Metric": _METRICS[metric],
            "Ours": f"{scores[metric]:.1f}",
            "Published": f"{published.score}: {published.system}" if published else "",
        }


def _quality(experiment: Experiment, result: Result) -> Iterator[Row]:
    figures = result.figures
    for direction, test in figures["test"].items():
        valid = figures.get("valid", {}).get(direction)
        yield {
            "Text": experiment.title,
            "Direction": _direction(direction),
            "Minutes × cores": f"{figures['minutes']:.0f} × {result.settings['cores']}",
            "Updates": f"{figures['updates']:,}",
            "Valid": f"{valid['chrf']:.1f} / {valid['bleu']:.1f}" if valid else "",
            "Test": f"{test['chrf']:.1f} / {test['bleu']:.1f}",
            **{name.replace("_", " ").capitalize(): f"{chrf:.1f}" for name, chrf in test["baselines"].items()},
        }


def _published(experiment: Experiment, result: Result) -> Iterator[Row]:
    for split, metric, score, system in experiment.published:
        for direction, scores in result.figures[split].items():
            yield {
                "Direction": _direction(direction),
                "Metric": f"{split} {_METRICS[metric]}",
                "Ours": f"{scores[metric]:.1f}",
                "Published": str(score),
                "By": system,
            }


def _other_domain(_: Experiment, result: Result) -> Iterator[Row]:
    figures = result.figures
    scores = {"Valid": figures["valid"], "Test": figures["test"], "Word for word": figures["test"]["words"]}
    yield {
        "Direction": _direction(result.settings["direction"]),
        "Minutes × cores": f"{figures['minutes']:.0f} × {result.settings['cores']}",
        "Updates": f"{figures['updates']:,}",
        **{name: f"{one['chrf']:.1f} / {one['bleu']:.1f}" for name, one in scores.items()},
        "New words alone": f"{figures['words_alone']:.0f}%",
        "In a sentence": f"{figures['words_in_a_sentence']:.0f}%",
    }


def _stages(_: Experiment, result: Result) -> Iterator[Row]:
    for name, variant in result.figures.items():
        low, high = variant.get("interval", (None, None))
        yield {
            "Variant": name,
            "Seeds": str(len(variant["chrf"])),
            "Updates": f"{fmean(variant['updates']):,.0f}",
            "chrF": _over_seeds(variant["chrf"]),
            "BLEU": _over_seeds(variant["bleu"]),
            "chrF above the first row": "" if low is None else f"{variant['chrf_gain']:+.1f} [{low:+.1f}, {high:+.1f}]",
        }


def _zero_shot(experiment: Experiment, result: Result) -> Iterator[Row]:
    figures = result.figures
    shares = ("wrong_language", "retrieval", "mining_precision", "mining_recall")
    yield {
        "Direction": experiment.title,
        "Updates": f"{figures['updates']:,}",
        "chrF": f"{figures['chrf']:.1f}",
        "BLEU": f"{figures['bleu']:.1f}",
        **{name.replace("_", " ").capitalize(): f"{figures[name]:.0f}%" for name in shares},
    }


def _nli(experiment: Experiment, result: Result) -> Iterator[Row]:
    yield {
        "Pre-training": experiment.title,
        "Updates": f"{result.figures['updates']:,}",
        "Accuracy": f"{result.figures['accuracy']:.1f}",
        **{f"F1 {label}": f"{f1:.1f}" for label, f1 in result.figures["f1"].items()},
        "The paper, on all of SNLI": str(experiment.published[0].score),
    }


def _training_speed(experiment: Experiment, result: Result) -> Iterator[Row]:
    speeds = {name: system["tokens_per_second"] for name, system in result.figures.items()}
    for name, system in result.figures.items():
        yield {
            "Shape": experiment.title,
            "System": name,
            "Target tokens a second": f"{median(speeds[name]):,.0f}",
            "Times stock": _times_the_first(speeds, name),
            "Peak GB": f"{max(system['peak_gb']):.1f}",
        }


def _conditions(experiment: Experiment, result: Result) -> Iterator[Row]:
    speeds = {name: system["tokens_per_second"] for name, system in result.figures.items()}
    for name in speeds:
        yield {
            "Varied": experiment.title,
            "Condition": name,
            "Target tokens a second": f"{median(speeds[name]):,.0f}",
            "Times the first": _times_the_first(speeds, name, digits=2),
        }


def _speed(experiment: Experiment, result: Result) -> Iterator[Row]:
    """Of our first system alone."""
    is_training = isinstance(experiment.measurement, TrainingSpeed)
    row = next(
        row
        for row in (_training_speed if is_training else _translating_speed)(experiment, result)
        if row["System"].startswith("Our")
    )
    yield {
        "Task": f"Training {experiment.title}" if is_training else f"Translating: {experiment.title}",
        "Times stock fairseq": row["Times stock"],
    }


def _gpu(experiment: Experiment, result: Result) -> Iterator[Row]:
    for name, system in result.figures.items():
        yield {
            "Sentences": experiment.title,
            "System": name,
            "Seconds an update": f"{median(system['seconds_per_update']):.2f}",
            "Peak GB": f"{max(system['peak_gb']):.1f}",
        }


def _translating_speed(experiment: Experiment, result: Result) -> Iterator[Row]:
    speeds = {name: system["sentences_per_second"] for name, system in result.figures.items()}
    for name, system in result.figures.items():
        first_line = system["first_line_seconds"]
        yield {
            "Text": experiment.title,
            "System": name,
            "Sentences a second": f"{median(speeds[name]):,.0f}",
            "Times stock": _times_the_first(speeds, name),
            "chrF": f"{system['chrf']:.1f}",
            "Seconds to a first line": f"{median(first_line):.2f}" if first_line else "",
        }


def _scale(_: Experiment, result: Result) -> Iterator[Row]:
    for command, sizes in result.figures.items():
        for size in sizes:
            yield {
                "Command": f"`{command}`",
                "Lines": f"{size['lines']:,}",
                "Seconds": f"{size['seconds']:,.0f}",
                "Peak GB": f"{size['peak_gb']:.2f}",
            }


def _formats(_: Experiment, result: Result) -> Iterator[Row]:
    for ending, sizes in result.figures.items():
        row = {"Format": f"`{ending}`"}
        for size in sizes:
            around, count = size["reading"] + size["writing"], f"{size['paragraphs']:,}"
            row[f"Seconds for {count}"] = f"{around + size['translating']:.2f}"
            row[f"Reading and writing {count}"] = f"{around / (around + size['translating']):.1%}"
        yield row


def _repairs(experiment: Experiment, result: Result) -> Iterator[Row]:
    for direction, figures in result.figures.items():
        raw, repaired = figures["raw"], figures["repaired"]
        yield {
            "Set": f"{experiment.title}, {direction}",
            "Lines": f"{figures['lines']:,}",
            "chrF": f"{raw['chrf']:.1f} → {repaired['chrf']:.1f}",
            "Placeholders kept": _kept(raw["placeholders"], repaired["placeholders"]),
            "Numbers kept": _kept(raw["numbers"], repaired["numbers"]),
            "Numbers lost and not listed": str(repaired["numbers_lost_without_a_doubt"]),
            "Loops": f"{raw['loops']} → {repaired['loops']}",
            "Speed": f"{figures['speed_over_raw']:.2f}" if "speed_over_raw" in figures else "",
        }


def _glossaries(experiment: Experiment, result: Result) -> Iterator[Row]:
    for direction, figures in result.figures.items():
        terms = figures["glossary"]
        yield {
            "Set": f"{experiment.title}, {direction}",
            "Terms written": f"{terms['written_without']:,} → {terms['written']:,} of {terms['occurrences']:,}",
            "chrF without": f"{figures['repaired']['chrf']:.1f}",
            "With the followed entries": f"{figures['followed_glossary']['chrf']:.1f}",
            "With all entries": f"{terms['chrf']:.1f}",
        }


def _review(experiment: Experiment, result: Result) -> Iterator[Row]:
    parts = {
        "chrF of the worst fifth": "worst_fifth",
        "Of the rest": "rest_of_the_list",
        "Of lines not listed": "not_listed",
    }
    for direction, figures in result.figures.items():
        review = figures["review"]
        yield {
            "Set": f"{experiment.title}, {direction}",
            "Lines listed": f"{review['listed'] / figures['lines']:.0%}",
            **{heading: f"{review[part]:.1f}" if part in review else "" for heading, part in parts.items()},
        }


def _estimates(experiment: Experiment, result: Result) -> Iterator[Row]:
    figures = result.figures
    yield {
        "Set": experiment.title,
        "Lines": f"{figures['lines']:,}",
        "Correlation": f"{figures['correlation']:.2f}",
        "Of the confidence alone": f"{figures['correlation_of_probability']:.2f}",
        "Mean estimate": f"{figures['mean_estimate']:.1f}",
        "Mean chrF": f"{figures['mean_chrf']:.1f}",
        "chrF of the best 30%": f"{figures['chrf_of_the_best_30']:.1f}",
        "Listed": f"{figures['listed']:.0%}",
        "Listed, of those under chrF 20": f"{figures['bad_listed']} of {figures['bad']}",
        "Extra time": f"{figures['cost']:+.0%}",
    }


def _tags(experiment: Experiment, result: Result) -> Iterator[Row]:
    for direction, found in result.figures.items():
        yield {
            "Set": f"{experiment.title}, {direction}",
            "Sentences": f"{found['sentences']:,}",
            "On exactly the right words": f"{found['exact'] / found['sentences']:.0%}",
            "On some of them": f"{found['overlapping'] / found['sentences']:.0%}",
            "chrF without tags": f"{found['chrf_without']:.1f}",
            "With tags": f"{found['chrf']:.1f}",
            "Time over plain text": f"{found['time_over_plain']:.1f}",
        }


def _spellings(experiment: Experiment, result: Result) -> Iterator[Row]:
    for direction, spellings in result.figures.items():
        for name, chrf in spellings.items():
            yield {
                "Set": f"{experiment.title}, {direction}",
                "Spelling": name,
                "chrF": f"{chrf['raw']:.1f} → {chrf['repaired']:.1f}",
            }


def _update(_: Experiment, result: Result) -> Iterator[Row]:
    headings = {"own": "That week's", "first_week": "The first week's", "unseen": "Unseen", "old_test": "Old test"}
    for name, found in result.figures.items():
        yield {
            "Model": name,
            "CPU seconds": f"{found['seconds']:.0f}" if "seconds" in found else "",
            **{heading: f"{found[key]:.1f}" for key, heading in headings.items() if key in found},
        }


def _select(experiment: Experiment, result: Result) -> Iterator[Row]:
    chrf = {name: [seed["chrf"] for seed in seeds] for name, seeds in result.figures.items()}
    gains = [ours - theirs for ours, theirs in zip(chrf["selected"], chrf["random"], strict=True)]
    yield {
        "Pool": experiment.title,
        "Words added": f"{fmean(seed['words'] for seed in result.figures['selected']):,.0f}",
        **{name.capitalize(): _over_seeds(scores) for name, scores in chrf.items()},
        "Gain, by seed": ", ".join(f"{gain:+.1f}" for gain in gains),
    }


def _memory(experiment: Experiment, result: Result) -> Iterator[Row]:
    found = result.figures
    yield {
        "Text": experiment.title,
        **{name.replace("_", " ").capitalize(): f"{found[name]:,}" for name in ("pairs", "lines", "near_matches")},
        "CPU seconds without": f"{found['without']:.1f}",
        "With the memory": f"{found['with']:.1f}",
    }


def _references(_: Experiment, result: Result) -> Iterator[Row]:
    headings = {
        "References": "judged",
        "Listed for a check": "listed",
        "Changed": "changed",
        "Changed, with no span missing": "changed_though_whole",
        "Changed and not listed": "changed_and_not_listed",
    }
    yield {heading: f"{result.figures.get(count, 0):,}" for heading, count in headings.items()}


def _people_aligned(experiment: Experiment, result: Result) -> Iterator[Row]:
    ours, theirs = (f"{result.figures[name]:.2f}" for name in ("ours", "gale_church"))
    yield {"Text": experiment.title, "Strict F1": ours, "Gale-Church": theirs}


def _of_documents(experiment: Experiment, result: Result) -> Row:
    units, direction = result.settings["units"], _direction(result.settings["direction"])
    documents = -(-units // result.settings["per_document"])
    return {"Text": experiment.title, "Languages": direction, "Units": f"{units:,}", "Documents": f"{documents:,}"}


def _running_text(experiment: Experiment, result: Result) -> Iterator[Row]:
    ours, theirs = result.figures["ours"], result.figures["gale_church"]
    yield _of_documents(experiment, result) | {
        "Pairs right": f"{ours['right']:.1f}%",
        "Text held": f"{ours['held']:.1f}%",
        "Gale-Church": f"{theirs['right']:.0f}% and {theirs['held']:.0f}%",
    }


def _from_documents(experiment: Experiment, result: Result) -> Iterator[Row]:
    yield _of_documents(experiment, result) | {
        f"chrF from {name}": f"{one:.1f}" for name, one in result.figures.items()
    }


def _aligning_speed(experiment: Experiment, result: Result) -> Iterator[Row]:
    cost = {"CPU seconds": f"{result.figures['cpu_seconds']:.0f}", "Peak GB": f"{result.figures['peak_gb']:.2f}"}
    yield _of_documents(experiment, result) | cost


def _mismatched(_: Experiment, result: Result) -> Iterator[Row]:
    for name, one in result.figures.items():
        yield {
            "Corpus": f"`{name}`",
            "Pairs": f"{one['rows']:,}",
            "Dropped as it is": f"{one['clean']:.2f}%",
            "Wrong pairs found": f"{one['found']:.0f}%",
            "Good pairs dropped": f"{one['good']:.2f}%",
        }


class Table(NamedTuple):
    kind: type[Measurement] | UnionType
    rows: Callable[[Experiment, Result], Iterator[Row]]
    takes: Callable[[Any], bool] = lambda experiment: True


TABLES = {
    "headline": Table(Training, _headline, lambda experiment: experiment.in_readme),
    "speed": Table(TrainingSpeed | TranslatingSpeed, _speed, lambda experiment: experiment.in_readme),
    "quality": Table(Training, _quality),
    "published": Table(Training, _published, lambda experiment: bool(experiment.published)),
    "other-domain": Table(OtherDomain, _other_domain),
    "stages": Table(Ablation, _stages),
    "zero-shot": Table(ZeroShot, _zero_shot),
    "nli": Table(NLI, _nli),
    "training": Table(TrainingSpeed, _training_speed, lambda experiment: experiment.in_readme),
    "conditions": Table(TrainingSpeed, _conditions, lambda one: one.measurement.corpora and not one.in_readme),
    "gpu": Table(TrainingSpeed, _gpu, lambda experiment: not experiment.measurement.corpora),
    "translating": Table(TranslatingSpeed, _translating_speed, lambda one: type(one.measurement) is TranslatingSpeed),
    "faster-model": Table(FasterModel, _translating_speed),
    "formats": Table(Formats, _formats),
    "scale": Table(Scale, _scale),
    "repairs": Table(Repairs, _repairs),
    "glossaries": Table(Repairs, _glossaries),
    "review": Table(Repairs, _review),
    "estimates": Table(Estimates, _estimates),
    "tags": Table(Tags, _tags),
    "spellings": Table(Spellings | SpellingsOnMoreLines, _spellings),
    "update": Table(Updating, _update),
    "select": Table(Selecting, _select),
    "memory": Table(LargeMemory, _memory),
    "aligning-article": Table(PeopleAligned, _people_aligned),
    "aligning": Table(RunningText, _running_text),
    "aligning-training": Table(FromDocuments, _from_documents),
    "aligning-speed": Table(AligningSpeed, _aligning_speed),
    "mismatches": Table(Mismatched, _mismatched),
    "references": Table(References, _references),
}


def _direction(codes: str) -> str:
    return "-".join(_LANGUAGES.get(code, code) for code in codes.split("-"))


def _over_seeds(scores: list[float]) -> str:
    return f"{fmean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")


def _kept(raw: str, repaired: str) -> str:
    """Each is like 3/4."""
    before, (after, total) = raw.split("/")[0], repaired.split("/")
    return f"{before} → {after} of {total}" if int(total) else ""


def _times_the_first(speeds: dict[str, list[float]], name: str, digits: int = 1) -> str:
    return f"{median(speeds[name]) / median(next(iter(speeds.values()))):.{digits}f}"
