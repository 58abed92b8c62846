"""Print the tables of docs/study.md: ENGAGECAT_DATA=FOLDER python tests/benchmarks/study_results.py."""

import os
import warnings
from pathlib import Path

import pandas as pd

import engagecat as ec
from engagecat import simulate

# About half of a person's responses where the paper's lengths would use them all, then half of that.
LENGTHS = {
    "synthetic": (20, 20),
    "credential_form1": (20, 20),
    "spatial_rotation": (15, 8),
    "piaac_literacy": (10, 5),
    "mars_calibration": (8, 4),
}


def read(name):
    if name == "synthetic":
        return simulate.synthetic_data()
    folder = Path(os.environ["ENGAGECAT_DATA"], name)
    return ec.read_data(folder / "responses.csv", folder / "times.csv")


def cells(rows):
    """Each method's difference from MFI with its margin, in bold where that excludes zero."""
    found = {}
    for method, row in rows.iterrows():
        text = f"{row.difference:+z.3f} ± {row.high - row.difference:.3f}"
        found[method + " (oracle)" * row.oracle] = f"**{text}**" if row.low * row.high > 0 else text
    return found


def column(study, length):
    """MFI's RMSE, and each other method's difference from it."""
    head = {"People": f"{len(study.first.source.persons):,}", "Length": length}
    head["MFI"] = f"{study['MFI', length].summary()['rmse']:.3f}"
    return head | cells(study.differences().xs((length, "rmse"), level=[1, 2]))


def show(title, frame):
    rows = [["", *frame], ["---", *["---:"] * frame.shape[1]], *frame.itertuples()]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n")


def at_each_length(study):
    table = study.table
    names = [method + " (oracle)" * oracle for (method, _), oracle in table["oracle"].items()]
    shown = table.assign(method=names).droplevel("method").set_index("method", append=True)
    return shown["rmse"].unstack("max_items", sort=False).map("{:.3f}".format)


def low_ability(study, length):
    """The paper reports the largest gains below an ability of -1."""
    return cells(study.differences("ability", cuts=[-1]).xs((length, "up to -1", "rmse"), level=[1, 2, 3]))


def main():
    warnings.simplefilter("ignore", ec.irt.CalibrationWarning)
    options = {"recommended": True, "progress": False}
    paper, held, low, lengths = {}, {}, {}, {}
    for name, (length, held_length) in LENGTHS.items():
        data, long = read(name), name == "credential_form1"
        study = simulate.study(data, "full_test", lengths=(20, 30, 50) if long else [length], **options)
        paper[name], low[name] = column(study, length), low_ability(study, length)
        held[name] = column(
            simulate.study(data, lengths=[held_length], hold_out="both", **options), held_length
        )
        if long:
            lengths[name] = at_each_length(study)
    truth = simulate.study(**options)
    show("Synthetic, known truth", at_each_length(truth))
    print(truth.table.xs(20, level=1).round(3).to_string())
    show("The paper's criterion", pd.DataFrame(paper))
    show("The paper's criterion, ability up to -1", pd.DataFrame(low))
    for name, table in lengths.items():
        show(f"The paper's criterion on {name}", table)
    show("People and items held out", pd.DataFrame(held))


if __name__ == "__main__":
    main()
