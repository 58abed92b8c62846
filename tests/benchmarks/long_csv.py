"""Time `read_data` on a long CSV of 2.6 million rows, beside a bare `pandas.read_csv` plus `pivot`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from engagecat.files import read_data


def bare(path, **options):
    return pd.read_csv(path, **options).pivot(index="id", columns="item", values=["resp", "rt"])


def best(work, *arguments, **options):
    spent = []
    for _ in range(3):
        start = time.perf_counter()
        work(*arguments, **options)
        spent.append(time.perf_counter() - start)
    return min(spent)


def main(n_persons=21_811, n_items=120):
    rng = np.random.default_rng()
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
            ours, theirs = best(read_data, path), best(bare, path, **options)
            print(f"{name:28} read_data {ours:.2f} s, pandas {theirs:.2f} s: {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
