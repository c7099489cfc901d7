"""The ``rockutils`` command: argument parsing only. Heavy imports wait for their command."""

import argparse
import io
import json
import logging
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import rockutils
from rockutils.errors import InputError
from rockutils.models.names import DEFAULT, MIN_CONFIDENCE
from rockutils.study.profiles import FORMATS, PROFILES

SOURCE = (
    "alteration, sycamore, nanjing, synthetic, a folder with a sub-folder for each class, "
    "or a CSV or xlsx table with path, label and optionally specimen"
)
MODEL = f"{DEFAULT} (the default), fshnet, fusion, colour, a backbone such as vgg16, and others"
#: What `train` and `evaluate` both take.
FITTING = (
    *("source", "model", "against", "folds", "group_by", "repeats", "seed", "scheduler"),
    *("specimen_pattern", "layout", "um_per_pixel"),
)


def _chosen(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _path(text: str) -> Path:
    if not Path(text).name:
        raise argparse.ArgumentTypeError(f"{text!r} is not a file's name")
    return Path(text).expanduser()


def _run(options: argparse.Namespace) -> None:
    from rockutils.study.runner import run_study

    settings = {name: value for name, value in vars(options).items() if name != "action"}
    print(run_study(**settings))


def _audit(options: argparse.Namespace) -> None:
    from rockutils.data import outputs
    from rockutils.slides.auditing import files_in

    outputs.check(files_in(options.out), [options.source], options.force)
    report = rockutils.audit(options.source, options.specimen_pattern, options.layout)
    print(f"{report}\n{report.save(options.out, options.force)}")


def _suggest(options: argparse.Namespace) -> None:
    from rockutils.data import outputs
    from rockutils.slides.sheet import is_sheet_file
    from rockutils.slides.suggesting import files_at, sheet_for

    sheet = options.out or sheet_for(options.source, "labels.xlsx")
    inputs = [] if is_sheet_file(sheet) else [options.source]
    outputs.check(files_at(sheet), inputs, options.force)
    settings = _chosen(options, "count", "specimen_pattern", "layout")
    result = rockutils.suggest(options.source, sheet=sheet, **settings)
    if options.spot_check is not None:
        result = result.with_spot_check(options.spot_check, options.seed)
    sheet, page = result.save(sheet, options.force)
    print(f"{result}\nWrote {sheet} and {page}")
    if result.queue:
        print("Label those slides in the sheet, save it, and run `rockutils suggest` on it.")


def _check_fitting(options: argparse.Namespace, files: list) -> None:
    from rockutils.data import outputs
    from rockutils.slides.evaluation import FOLDS_FILE

    folds = [(options.save_folds, FOLDS_FILE)] if options.save_folds else []
    outputs.check(files + folds, [options.source, options.folds], options.force)


def _report_fitting(options: argparse.Namespace, evaluation: Any, text: str) -> None:
    if options.save_folds:
        evaluation.save_folds(options.save_folds, options.force)
    print(json.dumps(evaluation.to_dict(), indent=2) if options.json else text)


def _evaluate(options: argparse.Namespace) -> None:
    from rockutils.slides.writeup import files_in

    _check_fitting(options, files_in(options.out) if options.out else [])
    result = rockutils.evaluate(**_chosen(options, *FITTING))
    text = repr(result)
    if options.out:
        folder = result.save(options.out, options.force)
        text += f"\n\nWrote tables and a confusion matrix in {folder}"
    _report_fitting(options, result, text)


def _train(options: argparse.Namespace) -> None:
    from rockutils.data.outputs import is_model
    from rockutils.slides.auditing import PAGE

    page = options.out.with_suffix(".audit.html")
    _check_fitting(options, [(options.out, is_model), (page, PAGE)])
    model = rockutils.train(**_chosen(options, *FITTING))
    model.save(options.out, options.force)
    model.audit.write_page(page)
    compared = f"{model.evaluation}\n\n" if options.against else ""
    _report_fitting(options, model.evaluation, f"{compared}{model}\nWrote {options.out} and {page}")


def _predict(options: argparse.Namespace) -> None:
    from rockutils.data import outputs
    from rockutils.slides.prediction import REPORT, files_at

    files = files_at(options.out)
    if options.report is not None:
        page = _path(options.report) if options.report else options.out.with_suffix(".html")
        files.append((page, REPORT))
    outputs.check(files, [options.model, options.training, *options.paths], options.force)
    settings = _chosen(options, "min_confidence", "specimen_pattern", "um_per_pixel", "fields")
    result = rockutils.load_model(options.model).predict(*options.paths, **settings)
    if (result.images["status"] == "unreadable").all():
        raise InputError("No image could be read, so nothing was written.")
    written = result.save(options.out, options.force)
    if options.report is not None:
        written.append(result.report(page, options.training, options.force))
    print(f"{result}\nWrote {', '.join(map(str, written))}")


def _map(options: argparse.Namespace) -> None:
    from rockutils.data import outputs
    from rockutils.slides.mapping import files_in

    outputs.check(files_in(options.out), [options.model, options.scan], options.force)
    settings = _chosen(options, "um_per_pixel", "same_scale", "min_confidence")
    result = rockutils.load_model(options.model).map(options.scan, **settings)
    print(f"{result}\nWrote {result.save(options.out, options.force)}, tiles.csv and fractions.csv")


def _export(options: argparse.Namespace) -> None:
    from rockutils.data import outputs

    outputs.check([(options.out, outputs.is_export)], [options.model], options.force)
    gap = rockutils.load_model(options.model).export(options.out, options.size, options.force)
    print(f"Wrote {options.out}. Its probabilities are within {gap:.1g} of the model's.")


def _html(options: argparse.Namespace) -> None:
    from rockutils.study.book import write_book

    print(write_book(options.run))


def _notebooks(options: argparse.Namespace) -> None:
    from rockutils.study.course import copy_notebooks

    copied = copy_notebooks(options.folder, options.solutions, options.colab)
    print(f"Copied {len(copied)} new files into {options.folder}")


def _store(options: argparse.Namespace) -> None:
    from rockutils import store

    if options.clear:
        store.clear()
    sizes = store.sizes()
    for kind, size in (sizes | {f"in all, in {store.folder()}": sum(sizes.values())}).items():
        print(f"{size / 1e6:10,.1f} MB  {kind}")


def _weights(options: argparse.Namespace) -> None:
    from rockutils.data.weights import SOURCES, gather

    for path, source in zip(gather(options.out), SOURCES.values(), strict=True):
        print(path)
        print(f"  {source.repository}, licence {source.licence}", file=sys.stderr)


#: Arguments that several commands share.
SHARED: dict[str, dict[str, Any]] = {
    "source": {"metavar": "SOURCE", "help": SOURCE},
    "model": {"metavar": "MODEL", "help": "a file that `rockutils train` wrote"},
    "--model": {"default": DEFAULT, "metavar": "NAME", "help": MODEL},
    "--group-by": {"metavar": "COLUMN", "help": "hold out whole hand samples, wells, localities"},
    "--specimen-pattern": {
        "metavar": "REGEX",
        "help": "picks the specimen id out of a file name: '([^_]+)_' finds A12 in A12_3.jpg",
    },
    "--um-per-pixel": {"type": float, "metavar": "N", "help": "the scale, in micrometres a pixel"},
    "--min-confidence": {
        "type": float,
        "default": MIN_CONFIDENCE,
        "metavar": "P",
        "help": f"answers below this probability are uncertain; default: {MIN_CONFIDENCE}",
    },
    "--layout": {
        "metavar": "LEVELS",
        "help": "what each level of folders is, such as group/label/specimen; - ignores one",
    },
    "--force": {"action": "store_true", "help": "replace a file that is not an earlier output"},
    "--seed": {"type": int, "default": 0},
    "--scheduler": {"default": "", "metavar": "ADDRESS", "help": "train on this Dask cluster"},
    "--against": {"nargs": "+", "default": [], "metavar": "NAME", "help": "models to compare"},
    "--folds": {"metavar": "CSV", "help": "a table with specimen, repeat and fold"},
    "--save-folds": {"type": _path, "metavar": "CSV", "help": "save the split that was used"},
    "--repeats": {"type": int, "default": 1, "help": "of the cross-validation"},
    "--json": {"action": "store_true", "help": "print JSON, with scores as fractions"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("rockutils", description="Classify rock thin sections.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable, text: str, shared: str = "") -> Callable:
        sub = commands.add_parser(action.__name__[1:], help=text, description=text)
        sub.set_defaults(action=action)
        for name in shared.split():
            sub.add_argument(name, **SHARED[name])
        return sub.add_argument

    add = command(_run, "run the study's notebooks", "--seed --scheduler")
    add("--profile", choices=PROFILES, default="quick", help="default: quick")
    add("--data", metavar="SOURCE", help=f"{SOURCE}; default: the three public sets")
    add("--out", metavar="DIR", help="default: runs/PROFILE")
    add("--split-by", default="", metavar="COLUMN", help="'image' for the papers' protocol")
    add("--only", nargs="+", default=[], metavar="NN", help="notebooks, by number")
    add("--figure-format", choices=FORMATS, default="png", help="also save uncaptioned figures")

    add = command(_html, "turn a finished run into linked pages that need no Python")
    add(
        "run", type=Path, nargs="?", default="runs/quick", metavar="DIR", help="default: runs/quick"
    )

    add = command(
        _audit, "find bad files, copies and shortcuts", "source --specimen-pattern --layout --force"
    )
    add("--out", default="audit", metavar="DIR", help="default: audit")

    add = command(
        _suggest,
        "say which slides to label next, and suggest labels for the rest",
        "--specimen-pattern --layout --seed --force",
    )
    add("source", metavar="SOURCE", help="a folder or table with few labels or none, or a sheet")
    add("--out", type=_path, metavar="SHEET", help="default: SOURCE if a sheet, or labels.xlsx")
    add("--count", type=int, default=8, help="slides to label next; default: 8")
    add(
        "--spot-check",
        type=int,
        nargs="?",
        const=0,
        metavar="N",
        help="ask for N random slides, to measure the suggestions; default: enough to show 90%%",
    )

    fitting = " ".join("--" + name.replace("_", "-") for name in FITTING[1:])
    fitting += " source --save-folds --json --force"
    add = command(_evaluate, "cross-validate a model on unseen groups", fitting)
    add("--out", metavar="DIR", help="write the predictions, tables and confusion matrix here")

    add = command(_train, "audit, evaluate, fit and save a model", fitting)
    add("--out", required=True, type=_path, metavar="MODEL", help="the file to write")

    asking = "model --um-per-pixel --min-confidence --force"
    add = command(_predict, "name new images", f"{asking} --specimen-pattern")
    add("paths", nargs="+", metavar="PATH", help="images, folders, or tables with a path column")
    add(
        "--out",
        required=True,
        type=_path,
        metavar="CSV",
        help="a CSV or xlsx with a row for every image",
    )
    add("--report", nargs="?", const="", metavar="HTML", help="also write a page with pictures")
    add("--training", metavar="SOURCE", help="the training images, for a report on a new computer")
    add("--no-fields", dest="fields", action="store_false", help="seek no joint verdicts by field")

    add = command(_map, "make a class map of a large mosaic or slide scan", asking)
    add("scan", metavar="SCAN")
    add("--same-scale", action="store_true", help="the scan has the training images' scale")
    add("--out", required=True, metavar="DIR")

    add = command(_export, "write a trained model as an ONNX file", "model --force")
    add("--out", required=True, type=_path, metavar="ONNX")
    add("--size", type=int, nargs=2, metavar=("HEIGHT", "WIDTH"), help="default: as in training")

    add = command(_notebooks, "copy the notebooks into a folder of yours")
    add("folder", type=Path, metavar="DIR")
    add("--no-solutions", dest="solutions", action="store_false", help="for the students' copy")
    add("--colab", metavar="URL", help="begin each with a cell that installs rockutils from here")
    add = command(_weights, "download the pretrained weights, to work offline")
    add("--out", type=Path, metavar="DIR", help="also copy them here, for ROCKUTILS_WEIGHTS")
    add = command(_store, "show the size of the store of finished results")
    add("--clear", action="store_true", help="empty it")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Results go to standard output; progress and errors to standard error."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a label's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    log, handler = logging.getLogger("rockutils.source"), logging.StreamHandler()
    log.setLevel(logging.INFO)  # Each command first says how it read its source.
    log.addHandler(handler)
    try:
        options.action(options)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; the same command resumes.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
    return 0
