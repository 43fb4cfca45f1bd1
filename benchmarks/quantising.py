"""What int8 costs a trained model in chrF, and saves on disk, beside its float32 CTranslate2 export."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.recording import run_settings, write_result
from fairseq_cmpt import load
from fairseq_cmpt.interop.export import export
from fairseq_cmpt.metrics.translation import paired_bootstrap
from fairseq_cmpt.text.languages import parse_direction
from fairseq_cmpt.text.lines import read_aligned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run of cmpt train")
    parser.add_argument("direction", help="like en-de")
    parser.add_argument("result", type=Path, help="a result file to write")
    args = parser.parse_args()
    _, target = parse_direction(args.direction)
    sources, references = read_aligned([args.run / "test" / f"{args.direction}.{side}" for side in ("src", "ref")])

    translations, megabytes = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("float32", "int8"):
            export(args.run / "model", Path(scratch, kind), "ctranslate2", kind)
            translations[kind] = load(Path(scratch, kind)).translate(sources, to=target)
            megabytes[kind] = Path(scratch, kind, "model.bin").stat().st_size / 1e6
    compared = paired_bootstrap(translations["int8"], translations["float32"], references, target)["chrf"]
    figures = {"lines": len(sources), "int8_against_float32": compared, "megabytes": megabytes}
    print(figures)
    write_result(args.result, {"settings": run_settings(args.run), **figures})


if __name__ == "__main__":
    main()
