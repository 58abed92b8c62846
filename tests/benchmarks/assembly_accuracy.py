"""How far assembled forms miss their goals on people who were not learnt from, beside random forms.

    ENGAGECAT_DATA=FOLDER python tests/benchmarks/assembly_accuracy.py [--splits 50] [--forms 10] [--seed 0]

Each split learns on half of credential_form1. Goals are the predicted moments of a hidden 35-item form that
leans toward easy or hard and short or long items, so they are reachable. The hidden form's own miss on the
other half is what sampling and the model cost before any assembly.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import engagecat as ec
from engagecat import forms
from engagecat.forms.moments import GOALS

N_ITEMS = 35


def observed(data, items):
    score, time = data.responses[items].sum(axis=1), data.times[items].sum(axis=1)
    return np.array([score.mean(), score.std(), time.mean(), time.std()])


def misses(predictor, held_out, rng):
    traits = predictor.item_table.rank(pct=True).to_numpy()
    hidden = np.argsort(traits @ rng.normal(size=2) + rng.normal(0, 0.5, len(traits)))[:N_ITEMS]
    goals = predictor.moments.of(hidden)
    assembly = forms.assemble(predictor, N_ITEMS, **dict(zip(GOALS, goals, strict=True)))
    found = {
        "assembled, as predicted": assembly.table["predicted"].to_numpy(),
        "assembled, held out": observed(held_out, assembly.items),
        "hidden form, held out": observed(held_out, predictor.items[hidden]),
        "random form, held out": observed(held_out, rng.choice(predictor.items, N_ITEMS, replace=False)),
    }
    return pd.DataFrame(found, GOALS).T / goals - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("--splits", 50), ("--forms", 10), ("--seed", 0):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    folder, rng = Path(os.environ["ENGAGECAT_DATA"]) / "credential_form1", np.random.default_rng(options.seed)
    data, tables = ec.read_data(folder / "responses.csv", times=folder / "times.csv"), []
    for _ in range(options.splits):
        halves = np.array_split(rng.permutation(data.shape[0]), 2)
        learnt, held_out = (
            ec.ResponseData(data.responses.iloc[rows], data.times.iloc[rows]) for rows in halves
        )
        predictor = forms.Predictor(learnt)
        tables += [misses(predictor, held_out, rng) for _ in range(options.forms)]
    percent = (100 * pd.concat(tables).abs()).groupby(level=0, sort=False)
    print(f"Mean absolute miss, % of the goal, over {len(tables)} sets of goals\n{percent.mean().round(2)}")
    print(f"\nLargest\n{percent.max().round(2)}")


if __name__ == "__main__":
    main()
