"""Writes the tables into the docs. Each stands between `<!-- table: NAME -->` and `<!-- end of table -->`."""

import re
from collections.abc import Mapping
from pathlib import Path

from benchmarks.experiments import Experiment
from benchmarks.results import Result, replace_text
from benchmarks.tables import TABLES, Row, Table

_PLACE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
_FIGURE = re.compile(r"[-+]?\d[\d.,%]*( ± [\d.]+)?|")


def result_file(root: Path, name: str) -> Path:
    return root / "benchmarks/results" / f"{name}.json"


def pages(experiments: Mapping[str, Experiment], root: Path) -> dict[Path, str]:
    """What the README and each page of the docs should hold."""
    results = {name: result for name in experiments if (result := Result.read(result_file(root, name)))}

    def filled(place: re.Match[str]) -> str:
        text = _origins(results) if place[2] == "origins" else _table(TABLES[place[2]], experiments, results)
        return f"{place[1]}{text}\n{place[3]}"

    paths = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    return {path: _PLACE.sub(filled, path.read_text(encoding="utf-8")) for path in paths}


def write_tables(experiments: Mapping[str, Experiment], root: Path) -> None:
    for path, text in pages(experiments, root).items():
        if text != path.read_text(encoding="utf-8"):
            replace_text(path, text)


def _table(table: Table, experiments: Mapping[str, Experiment], results: dict[str, Result]) -> str:
    """It names its machine below, or where there are several, in each row."""
    names = [name for name, one in experiments.items() if isinstance(one.measurement, table.kind) and table.takes(one)]
    measured = [name for name in names if name in results]
    machines = {results[name].machine_name for name in measured}
    rows = [
        row | ({"Machine": results[name].machine_name} if len(machines) > 1 else {})
        for name in measured
        for row in table.rows(experiments[name], results[name])
    ]
    notes = [f"Machine: {machines.pop()}."] if len(machines) == 1 else []
    if missing := [f"`{name}`" for name in names if name not in results]:
        notes.append(f"Not measured yet: {', '.join(missing)}.")
    return "\n\n".join(filter(None, [_markdown(rows), " ".join(notes)]))


def _origins(results: dict[str, Result]) -> str:
    rows = [
        {
            "Experiment": f"`{name}`",
            "Date": result.date,
            "Commit": f"`{result.commit}`" if result.commit else "",
            "Machine": result.machine_name,
        }
        for name, result in results.items()
    ]
    return _markdown(rows)


def _markdown(rows: list[Row]) -> str:
    if not rows:
        return ""
    # The fullest row gives the order of the columns.
    headings = list(dict.fromkeys(heading for row in sorted(rows, key=len, reverse=True) for heading in row))
    cells = [[row.get(heading, "") for heading in headings] for row in rows]
    rule = "|".join("--:" if all(map(_FIGURE.fullmatch, column)) else "---" for column in zip(*cells, strict=True))
    first, *others = (f"| {' | '.join(line)} |" for line in [headings, *cells])
    return "\n".join([first, f"|{rule}|", *others])
