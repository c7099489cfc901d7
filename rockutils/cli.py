"""The ``rockutils`` command: argument parsing only. Heavy imports wait for their command."""

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import rockutils
from rockutils.errors import InputError
from rockutils.models.choices import DEFAULT
from rockutils.study.profiles import PROFILES

SOURCE = (
    "alteration, sycamore, nanjing, synthetic, a folder with a sub-folder for each class, "
    "or a CSV or xlsx table with path, label and optionally specimen"
)
MODEL = f"{DEFAULT} (the default), fshnet, fusion, colour, a backbone such as vgg16, and others"


def _run(options: argparse.Namespace) -> None:
    from rockutils.study.runner import run_study

    o = options
    print(run_study(o.profile, o.data, o.out, o.split_by, o.only, o.seed))


def _audit(options: argparse.Namespace) -> None:
    report = rockutils.audit(options.source, options.specimen_pattern)
    print(f"{report}\n{report.save(options.out)}")


def _evaluate(options: argparse.Namespace) -> None:
    o = options
    table = rockutils.load_collection(o.source, o.specimen_pattern)
    result = rockutils.evaluate(table, o.model, o.folds, o.group_by, o.against, o.repeats, o.seed)
    if o.save_folds:
        result.save_folds(o.save_folds)
    print(json.dumps(result.to_dict(), indent=2) if o.json else result)


def _weights(options: argparse.Namespace) -> None:
    from rockutils.models.weights import gather

    print(*gather(options.out), sep="\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("rockutils", description="Classify rock thin sections.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        action: object, name: str, text: str, source: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text.capitalize() + ".")
        sub.set_defaults(action=action)
        if source:
            sub.add_argument("source", metavar="SOURCE", help=SOURCE)
            sub.add_argument(
                "--specimen-pattern",
                metavar="REGEX",
                help="picks the specimen id out of a file name: '([^_]+)_' finds A12 in A12_3.jpg",
            )
        return sub

    sub = command(_run, "run", "run the study's notebooks")
    sub.add_argument("--profile", choices=PROFILES, default="quick", help="default: quick")
    sub.add_argument("--data", metavar="SOURCE", help=f"{SOURCE}; default: the three public sets")
    sub.add_argument("--out", metavar="DIR", help="default: runs/PROFILE")
    sub.add_argument("--split-by", default="", metavar="COLUMN", help="'image' for the papers' way")
    sub.add_argument("--only", nargs="+", default=[], metavar="NN", help="notebooks, by number")
    sub.add_argument("--seed", type=int, default=0)

    sub = command(_audit, "audit", "find bad files, copies, fields and shortcuts", source=True)
    sub.add_argument("--out", default="audit", metavar="DIR", help="default: audit")

    sub = command(_evaluate, "evaluate", "cross-validate a model on unseen groups", source=True)
    sub.add_argument("--model", default=DEFAULT, metavar="NAME", help=MODEL)
    sub.add_argument("--against", nargs="+", default=[], metavar="NAME", help="models to compare")
    sub.add_argument("--group-by", metavar="COLUMN", help="hold out whole wells, localities...")
    sub.add_argument("--folds", metavar="CSV", help="a table with specimen, repeat and fold")
    sub.add_argument("--save-folds", metavar="CSV", help="save the split that was used")
    sub.add_argument("--repeats", type=int, default=1, help="of the cross-validation")
    sub.add_argument("--seed", type=int, default=0)
    sub.add_argument("--json", action="store_true", help="print JSON, with scores as fractions")

    sub = command(_weights, "weights", "download the pretrained weights, to work offline")
    sub.add_argument(
        "--out", type=Path, metavar="DIR", help="also copy them, for ROCKUTILS_WEIGHTS"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Results go to standard output; progress and errors to standard error."""
    options = _parser().parse_args(arguments)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        options.action(options)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; the same command resumes.", file=sys.stderr)
        return 130
    return 0
