"""The `engagecat` command. The library is imported once there is work to do, so `--help` is quick."""

from __future__ import annotations

import argparse
import math
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engagecat import ItemBank, ResponseData

METHODS = {
    "mfi": "MFI",
    "effort-guided": "Effort-guided",
    "ranked": "Engagement-ranked MFI",
    "mfi-le": "Unconditional MFI-LE",
    "mfi-le-0": "Conditional MFI-LE (0)",
    "mfi-le-minus-1": "Conditional MFI-LE (-1)",
}


def _number(convert: Callable[[str], float], wanted: str, above: float) -> Callable[[str], Any]:
    def parse(text: str) -> float:
        try:
            if above < convert(text) < math.inf:
                return convert(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return parse


_count, _positive = _number(int, "a whole number, 1 or more", 0), _number(float, "a positive number", 0)


def _method(text: str) -> str:
    known = METHODS | {name.casefold(): name for name in METHODS.values()}
    if text.casefold() not in known:
        raise argparse.ArgumentTypeError(f"must be among {', '.join(METHODS)}, not {text!r}")
    return known[text.casefold()]


def _score(text: str) -> tuple[str, int]:
    code, equals, score = text.rpartition("=")
    if not equals or score not in ("0", "1"):
        raise argparse.ArgumentTypeError(f"must be CODE=0 or CODE=1, not {text!r}")
    return code, int(score)


def _several(metavar: str, parse: Callable[[str], Any] = str) -> dict[str, Any]:
    """A flag whose values stand apart by spaces or commas, and which may be repeated."""

    class Extend(argparse.Action):
        def __call__(self, _: Any, options: argparse.Namespace, values: Any, flag: Any = None) -> None:
            found = [each for value in values for each in value]
            setattr(options, self.dest, (getattr(options, self.dest) or []) + found)

    def split(text: str) -> list[Any]:
        return [parse(part.strip()) for part in text.split(",") if part.strip()]

    return {"metavar": metavar, "nargs": "+", "type": split, "action": Extend}


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


_Flags = Mapping[str, tuple[str, Mapping[str, Any]]]
_NAME = {"metavar": "NAME"}
_TEXT: _Flags = {
    "encoding": ("such as cp1252 or utf-16 (default: UTF-8)", _NAME),
    "delimiter": ("a character, or tab (default: detected)", {"metavar": "MARK", "type": _delimiter}),
    "decimal": ("a point or a comma (default: detected)", {"metavar": "MARK", "choices": (".", ",")}),
    "header": ("the header's row, from 1 (default: detected)", {"metavar": "ROW", "type": _count}),
    "sheet": ("the worksheet to read", _NAME),
}
_DATA: _Flags = {
    "person": ("the column of person ids", _NAME),
    "item": ("a long file's column of item ids", _NAME),
    "response": ("a long file's column of responses", _NAME),
    "time": ("a long file's column of times", _NAME),
    "ignore": ("columns that are not items", {**_NAME, "nargs": "+", "action": "extend"}),
    "missing": ("codes that mean no response", _several("CODE")),
    "recode": ("scores for other codes, as in 1=0 2=1", _several("CODE=SCORE", _score)),
    "time_unit": ("s, ms or min (default: s)", {"metavar": "UNIT"}),
    "missing_times": ("values that mean no time", _several("VALUE")),
    "negative_times": ("what to do with negative times", {"choices": ("refuse", "missing")}),
    "repeats": ("which row of a repeated person and item counts", {"choices": ("refuse", "first", "last")}),
    "unmatched": ("what to do with ids that one file lacks", {"choices": ("refuse", "drop", "keep")}),
    **_TEXT,
    "times_sheet": ("the worksheet of times", _NAME),
    "name": ("what tables and figures call the data", _NAME),
}
_WITHOUT = {
    "person": ("--no-ids", "the wide files have no column of person ids"),
    "time": ("--no-times", "read no times"),
    "header": ("--no-header", "the files have no header"),
}
_BANK: _Flags = {
    "D": ("its scaling constant, such as 1.7 (default: 1)", {"metavar": "D", "type": _positive}),
    "d": ("what its column d is", {"choices": ("intercept", "upper", "difficulty", "attribute")}),
    "scale": ("convert to a standard normal trait", {"choices": ("standard",)}),
    "item": ("its column of item ids", _NAME),
    **_TEXT,
}


def _flag(name: str, prefix: str = "") -> str:
    return f"--{prefix}{name.replace('_', '-')}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="engagecat", description="Engagement-aware adaptive testing.")
    about = "Replay responses and times under the six methods of Gorgun and Bulut (2023)."
    study = parser.add_subparsers(dest="command", metavar="COMMAND").add_parser(
        "study",
        prog="engagecat study",
        usage="%(prog)s [RESPONSES [--times TIMES]] [--out DIR] [options]",
        help=about,
        description=f"{about} With no file, it uses the built-in synthetic data.",
        allow_abbrev=False,
    )
    add = study.add_argument
    add("responses", nargs="?", metavar="RESPONSES", help="a wide or long table: CSV, TSV, .xlsx or Parquet")
    add("--times", metavar="TIMES", help="the wide table of response times")
    add("--out", metavar="DIR", help="write report.html, the tables, the bank and the figures here")
    add("--quiet", action="store_true", help="show no progress bar")
    for each in parser, study:
        each.add_argument(
            "--version", action="store_true", default=argparse.SUPPRESS, help="show the version"
        )

    add = study.add_argument_group("the study").add_argument
    add("--lengths", **_several("N", _count), help="the most items in a test (default: 20 30 50)")
    add("--methods", **_several("NAME", _method), help=f"{', '.join(METHODS)}; the first is the baseline")
    add(
        "--stop-se",
        metavar="SE",
        type=lambda text: None if text.casefold() == "none" else _positive(text),
        default=0.25,
        help="stop below this standard error, or none (default: 0.25)",
    )
    add("--recommended", action="store_true", help="add the joint model with expected information")
    add("--hold-out", choices=("people", "items", "both"), help="keep half apart, for a fair criterion")
    add(
        "--truth",
        metavar="FILE",
        help="a table of ids and true abilities, or full-test: the paper's reference",
    )
    add(
        "--missing-responses",
        choices=("skip", "wrong", "model"),
        default="skip",
        help="skip an unrecorded item (default), score it wrong, or draw it from the model",
    )
    seed = _number(int, "a whole number, 0 or more", -1)
    add("--seed", metavar="N", type=seed, default=0, help="for --hold-out and drawn responses (default: 0)")

    add = study.add_argument_group("reading the data").add_argument
    for name, (words, options) in _DATA.items():
        add(_flag(name), help=words, **options)
    for name, (flag, words) in _WITHOUT.items():
        add(flag, dest=name, action="store_const", const=False, help=words)

    add = study.add_argument_group("using a calibrated bank").add_argument
    add("--bank", metavar="FILE", help="use these item parameters instead of calibrating")
    for name, (words, options) in _BANK.items():
        add(_flag(name, "bank-"), help=words, **options)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    options = parser.parse_args(argv)
    if "version" in options:
        from importlib import metadata

        print(f"engagecat {metadata.version('engagecat')}")
    elif options.command is None:
        parser.print_help(sys.stderr)
        return 2
    else:
        try:
            with _warnings_shown() as warned:
                _study(options, warned)
        except (ValueError, OSError, ImportError, MemoryError) as error:
            _say("error", _explained(error))
            return 1
        except KeyboardInterrupt:
            _say("error", "Interrupted.")
            return 130
    return 0


def _study(options: argparse.Namespace, warned: list[str]) -> None:
    from engagecat import check_data, simulate
    from engagecat.report import folder, subject

    _check_flags(options)
    if options.out is not None:
        inputs = options.responses, options.times, options.bank, options.truth
        folder.check_folder(options.out, filter(None, inputs))
    data, check = simulate.synthetic_data() if options.responses is None else _data(options), None
    if data.seconds is None and (options.methods != ["MFI"] or options.recommended):
        raise ValueError(
            "The data has no response times. Give a wide table of them with --times, name a long table's "
            "column with --time, or run --methods mfi alone."
        )
    if options.responses is not None:
        check = check_data(data)
        findings = [replace(each, message=in_flags(each.message)) for each in check.findings]
        check = replace(check, findings=tuple(findings))
        for finding in findings:
            _say("data check", finding.message)
    study = simulate.study(
        data,
        _truth(options),
        **_given(options, ("methods", "lengths", "hold_out")),
        stop_se=options.stop_se,
        recommended=options.recommended,
        bank=None if options.bank is None else _bank(options, data),
        missing=options.missing_responses,
        rng=options.seed,
        progress=not options.quiet,
    )
    notes = [textwrap.fill(note, 100, break_on_hyphens=False) for note in subject.caveats(study)]
    print(study, *notes, sep="\n\n", flush=True)
    if options.out is not None:
        written = folder.write_folder(
            study, options.out, warnings=warned, check=check, progress=not options.quiet
        )
        print(f"\nWrote {len(written)} files. Open {Path(options.out, folder.PAGE)}")


def _given(options: argparse.Namespace, names: Sequence[str] | _Flags, prefix: str = "") -> dict[str, Any]:
    values = {name: getattr(options, prefix + name) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _check_flags(options: argparse.Namespace) -> None:
    """Refuse a flag that would otherwise have no effect."""
    if options.responses is None and (idle := _given(options, ("times", *_DATA))):
        raise ValueError(f"{_flag(next(iter(idle)))} needs a RESPONSES file. Name the file before any flag.")
    if options.bank is None and (idle := _given(options, _BANK, "bank_")):
        raise ValueError(f"{_flag(next(iter(idle)), 'bank-')} needs --bank.")
    if options.hold_out and options.bank is not None:
        raise ValueError("--hold-out calibrates its own bank, so leave out --bank.")
    if options.hold_out in ("items", "both") and options.truth is not None:
        raise ValueError(f"--hold-out {options.hold_out} makes its own reference, so leave out --truth.")
    if options.out == "":
        raise ValueError("--out needs a folder's name. For the current folder, write --out .")


def _data(options: argparse.Namespace) -> ResponseData:
    from engagecat import read_data

    given = _given(options, _DATA) | {"recode": dict(options.recode) if options.recode else None}
    # Both tables may be sheets of one workbook.
    times = options.responses if options.times is None and options.times_sheet else options.times
    return read_data(options.responses, times, **given)


def _truth(options: argparse.Namespace) -> Any:
    from engagecat.files.formats import naming
    from engagecat.files.table import Table

    if options.truth in (None, "full-test"):
        return options.truth and "full_test"
    with naming(options.truth):
        table = Table(options.truth, **_given(options, ["encoding"]))
        if len(table.names) != 2:
            raise ValueError(
                f"--truth needs two columns, ids and abilities, but this has {len(table.names)}."
            )
        person, theta = table.names
        frame = table.read([person], [theta])
    return frame[theta].set_axis(frame[person].astype(object))


def _bank(options: argparse.Namespace, data: ResponseData) -> ItemBank:
    """The user's bank, with the thresholds and engagement model calibrated if it has none."""
    from engagecat import calibrate, read_bank

    try:
        bank = read_bank(options.bank, **_given(options, _BANK, "bank_"))
    except ValueError as error:
        raise ValueError(in_flags(str(error), _BANK, "bank-")) from None
    needed = [name for name in ("rapid", "le_a", "le_b") if not bank.has(name)]
    if needed and data.seconds is not None:
        fitted = calibrate(data.select(items=bank.items), thresholds=bank if bank.has("rapid") else "nt10")
        needed += ["idle"] * (not bank.has("rapid") and not bank.has("idle"))
        warnings.warn(f"The bank lacks {', '.join(needed)}, so these come from the data.", stacklevel=1)
        bank = bank.assign(**{name: fitted.column(name) for name in needed})
    return bank


# Advice that only a Python caller can follow.
_REWORDED = {
    "read_data takes ": "use ",
    r": see bank\.select\(items\)": "",
    r", or scale='keep' and give the design .*(?=\.)": "",
    r"\bnp\.inf\b": "inf",
}
_ARGUMENT = re.compile(r"""(?<![^\s(])(\w+)(?:=(\[.*?\]|\{.*?\}|'.*?'|[\w-]+(?:\.\d+)?|)|(?= is | must ))""")


def in_flags(message: str, flags: _Flags = _DATA, prefix: str = "") -> str:
    """A library message, with each Python argument written as its flag."""

    def flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        if name not in (*flags, "hold_out") or (value is None and "_" not in name):
            return found[0]
        if value == "False" and name in _WITHOUT and not prefix:
            return _WITHOUT[name][0]
        values = re.sub(r"^[\[{]|[\]}]$|'", "", value or "").replace(": ", "=").split(", ")
        # argparse takes -1 for a value, but -1=0 for a flag.
        attached = value and value.startswith("{-")
        return _flag(name, prefix) + ("=" + ",".join(values) if attached else f" {' '.join(values)}".rstrip())

    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    return _ARGUMENT.sub(flag, message)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return (
        "There is not enough memory for this data."
        if isinstance(error, MemoryError)
        else in_flags(str(error))
    )


def _say(kind: str, message: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"{kind}: {message}", file=sys.stderr)


@contextmanager
def _warnings_shown() -> Iterator[list[str]]:
    """Show each warning once, as a plain line, and keep it for the report."""
    warned: list[str] = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (text := in_flags(str(message))) not in warned:
            warned.append(text)
            _say("warning", text)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield warned
