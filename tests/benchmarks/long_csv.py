"""`read_data` on a long CSV, beside a bare `pandas.read_csv` plus `pivot`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, rng, row, seconds, table

import engagecat as ec


def pivoted(path, **options):
    return pd.read_csv(path, **options).pivot(index="id", columns="item", values=["resp", "rt"])


def reading(n_persons=21_811, n_items=120):
    table("A long CSV of 2.6 million rows", "File", "`read_data`", "pandas", "Over pandas")
    size = n_persons * n_items
    numbered = pd.DataFrame(
        {
            "id": np.arange(size) // n_items,
            "item": np.arange(size) % n_items,
            "resp": rng.integers(0, 2, size),
            "rt": rng.lognormal(2.3, 0.5, size).round(3),
        }
    )
    named = numbered.assign(id="p" + numbered["id"].astype(str), item="item" + numbered["item"].astype(str))
    cases = {
        "text ids": (named, {}),
        "number ids": (numbered, {}),
        "text ids, shuffled": (named.sample(frac=1, random_state=rng), {}),
        "number ids, shuffled": (numbered.sample(frac=1, random_state=rng), {}),
        "semicolons, decimal commas": (named, {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        for name, (frame, options) in cases.items():
            frame.to_csv(path, index=False, **options)
            ours, theirs = seconds(partial(ec.read_data, path), partial(pivoted, path, **options))
            row(name.capitalize(), duration(ours), duration(theirs), f"{ours / theirs:.1f}x")
