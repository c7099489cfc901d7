"""The ``rockutils`` command: argument parsing only. Heavy imports wait for their command."""

import argparse
import io
import json
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import rockutils
from rockutils.errors import InputError
from rockutils.models.names import DEFAULT, MIN_CONFIDENCE
from rockutils.study.profiles import PROFILES

SOURCE = (
    "alteration, sycamore, nanjing, synthetic, a folder with a sub-folder for each class, "
    "or a CSV or xlsx table with path, label and optionally specimen"
)
MODEL = f"{DEFAULT} (the default), fshnet, fusion, colour, a backbone such as vgg16, and others"


def _run(options: argparse.Namespace) -> None:
    from rockutils.study.runner import run_study

    o = options
    print(run_study(o.profile, o.data, o.out, o.split_by, o.only, o.seed, o.scheduler))


def _audit(options: argparse.Namespace) -> None:
    _protect([Path(options.out, "images.csv")], [options.source])
    report = rockutils.audit(options.source, options.specimen_pattern)
    print(f"{report}\n{report.save(options.out)}")


def _evaluate(options: argparse.Namespace) -> None:
    o = options
    _protect([o.save_folds], [o.source])
    table = rockutils.load_collection(o.source, o.specimen_pattern)
    result = rockutils.evaluate(table, o.model, o.folds, o.group_by, o.against, o.repeats, o.seed)
    if o.save_folds:
        result.save_folds(o.save_folds)
    print(json.dumps(result.to_dict(), indent=2) if o.json else result)


def _protect(outputs: Sequence[str | Path | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that would overwrite an input or a photograph."""
    from rockutils.data.images import SUFFIXES

    given = {Path(path).expanduser().resolve() for path in inputs if path}
    for path in (Path(output).expanduser() for output in outputs if output):
        if path.resolve() in given or path.is_dir() or path.suffix.lower() in SUFFIXES:
            raise InputError(f"{path} is an input, a folder or an image. Choose another output.")


def _train(options: argparse.Namespace) -> None:
    o = options
    page = Path(o.out).with_suffix(".audit.html")
    _protect([o.out], [o.source])
    model = rockutils.train(o.source, o.model, o.group_by, o.specimen_pattern, o.um_per_pixel)
    model.save(o.out)
    model.audit.write_page(page)
    print(f"{model}\nWrote {o.out} and {page}")


def _predict(options: argparse.Namespace) -> None:
    o = options
    o.report = Path(o.out).with_suffix(".html") if o.report == "" else o.report
    _protect(
        [o.out, Path(o.out).with_stem(f"{Path(o.out).stem}_specimens"), o.report],
        [o.model, o.training, *o.paths],
    )
    settings = {name: getattr(o, name) for name in ("specimen_pattern", "um_per_pixel")}
    result = rockutils.load_model(o.model).predict(
        *o.paths, min_confidence=o.min_confidence, **settings
    )
    written = result.save(o.out) + ([result.report(o.report, o.training)] if o.report else [])
    print(f"{result}\nWrote {', '.join(map(str, written))}")


def _map(options: argparse.Namespace) -> None:
    o = options
    if Path(o.out, "map.png").resolve() == Path(o.scan).resolve():
        raise InputError(f"The map would replace {o.scan}. Choose another --out.")
    result = rockutils.load_model(o.model).map(
        o.scan, o.um_per_pixel, o.same_scale, o.min_confidence
    )
    print(f"{result}\nWrote {result.save(o.out)}, with tiles.csv and fractions.csv")


def _export(options: argparse.Namespace) -> None:
    _protect([options.out], [options.model])
    gap = rockutils.load_model(options.model).export(options.out, options.size)
    print(f"Wrote {options.out}. Its probabilities are within {gap:.1g} of the model's.")


def _html(options: argparse.Namespace) -> None:
    from rockutils.study.book import write_book

    print(write_book(options.run))


def _notebooks(options: argparse.Namespace) -> None:
    from rockutils.study.runner import copy_notebooks

    print(f"Copied {len(copy_notebooks(options.folder))} new files into {options.folder}")


def _store(options: argparse.Namespace) -> None:
    from rockutils import store

    if options.clear:
        store.clear()
    sizes = store.sizes()
    for kind, size in (sizes | {f"in all, in {store.folder()}": sum(sizes.values())}).items():
        print(f"{size / 1e6:10,.1f} MB  {kind}")


def _weights(options: argparse.Namespace) -> None:
    from rockutils.data.weights import gather

    print(*gather(options.out), sep="\n")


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
    "--seed": {"type": int, "default": 0},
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

    add = command(_run, "run the study's notebooks", "--seed")
    add("--profile", choices=PROFILES, default="quick", help="default: quick")
    add("--data", metavar="SOURCE", help=f"{SOURCE}; default: the three public sets")
    add("--out", metavar="DIR", help="default: runs/PROFILE")
    add("--split-by", default="", metavar="COLUMN", help="'image' for the papers' protocol")
    add("--only", nargs="+", default=[], metavar="NN", help="notebooks, by number")
    add("--scheduler", default="", metavar="ADDRESS", help="train on this Dask cluster")

    add = command(_html, "turn a finished run into linked pages that need no Python")
    add(
        "run", type=Path, nargs="?", default="runs/quick", metavar="DIR", help="default: runs/quick"
    )

    add = command(_audit, "find bad files, copies and shortcuts", "source --specimen-pattern")
    add("--out", default="audit", metavar="DIR", help="default: audit")

    fitting = "source --model --group-by --specimen-pattern"
    add = command(_evaluate, "cross-validate a model on unseen groups", f"{fitting} --seed")
    add("--against", nargs="+", default=[], metavar="NAME", help="models to compare it with")
    add("--folds", metavar="CSV", help="a table with specimen, repeat and fold")
    add("--save-folds", metavar="CSV", help="save the split that was used")
    add("--repeats", type=int, default=1, help="of the cross-validation")
    add("--json", action="store_true", help="print JSON, with scores as fractions")

    add = command(_train, "audit, evaluate, fit and save a model", f"{fitting} --um-per-pixel")
    add("--out", required=True, metavar="MODEL", help="the file to write")

    asking = "model --um-per-pixel --min-confidence"
    add = command(_predict, "name new images", f"{asking} --specimen-pattern")
    add("paths", nargs="+", metavar="PATH", help="images, folders, or tables with a path column")
    add("--out", required=True, metavar="CSV", help="gets a row for every image")
    add("--report", nargs="?", const="", metavar="HTML", help="also write a page with pictures")
    add("--training", metavar="SOURCE", help="the training images, for a report on a new computer")

    add = command(_map, "make a class map of a large mosaic or slide scan", asking)
    add("scan", metavar="SCAN")
    add("--same-scale", action="store_true", help="the scan has the training images' scale")
    add("--out", required=True, metavar="DIR")

    add = command(_export, "write a trained model as an ONNX file", "model")
    add("--out", required=True, metavar="ONNX")
    add("--size", type=int, nargs=2, metavar=("HEIGHT", "WIDTH"), help="default: as in training")

    add = command(_notebooks, "copy the notebooks into a folder of yours")
    add("folder", type=Path, metavar="DIR")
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
    try:
        options.action(options)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept; the same command resumes.", file=sys.stderr)
        return 130
    return 0
