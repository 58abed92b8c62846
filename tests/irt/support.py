"""Simulated responses, and the tables that tests/fixtures/make.R wrote."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


@cache
def fixture(name):
    return pd.read_csv(Path(__file__).parents[1] / "fixtures" / f"{name}.csv", dtype={"pattern": str})


def patterns(table):
    return np.array([[np.nan if mark == "." else float(mark) for mark in row] for row in table.pattern])


def r_bank(name):
    return fixture("banks").query("bank == @name").drop(columns="bank").reset_index(drop=True)


def chance(theta, a, b, c=0.0, upper=1.0):
    return c + (upper - c) * expit(a * (np.asarray(theta)[..., None] - b))


def draw_items(rng, n):
    return np.exp(rng.normal(0.3, 0.3, n)), rng.normal(-0.3, 1, n)


def draw_responses(rng, theta, *items, missing=0.0):
    p = chance(theta, *items)
    return np.where(rng.random(p.shape) < missing, np.nan, rng.random(p.shape) < p)


def log_likelihood(responses, nodes, a, b, c=0.0, upper=1.0):
    """Persons x nodes, straight from the definition."""
    logit = np.clip(a * (nodes[:, None] - b), -600, 600)
    right, wrong = c + (upper - c) * expit(logit), 1 - upper + (upper - c) * expit(-logit)
    return (responses == 1) @ np.log(right).T + (responses == 0) @ np.log(wrong).T
