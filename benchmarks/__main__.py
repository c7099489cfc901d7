"""Time rockutils beside its baselines: python -m benchmarks [NAME...] [--large] [--out CSV]."""

import argparse
import datetime
import importlib
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from rockutils.study.record import hardware

NAMES = ["relieff", "finetune", "fshnet", "gradcam", "default", "texture", "startup"]
NAMES += ["quick", "scaling", "predict", "labelling"]


def main() -> None:
    """Measure, print each row, and replace the saved row of the same work and hardware."""
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--large", action="store_true", help="use the large inputs; takes hours")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results.csv"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark {min(unknown)!r}")
    for name in options.names or NAMES:
        for row in importlib.import_module(f"benchmarks.{name}").rows(options.large):
            print(row, flush=True)
            facts = {"benchmark": name, "hardware": hardware(), "date": str(datetime.date.today())}
            facts["version"] = version("rockutils")
            old = pd.read_csv(options.out) if options.out.exists() else None
            table = pd.concat([old, pd.DataFrame([vars(row) | facts])])
            table = table.drop_duplicates(["work", "baseline", "hardware"], keep="last")
            table = table.sort_values("benchmark", key=lambda b: b.map(NAMES.index), kind="stable")
            table.round(3).to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
