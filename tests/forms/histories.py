"""Small banks and histories with known truth."""

import numpy as np
import pandas as pd

import engagecat as ec
from engagecat.simulate.population import Population


def known_bank(n_items=30, seed=0, **columns):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.lognormal(0.1, 0.3, n_items),
            "b": rng.normal(-0.3, 1, n_items),
            "time_beta": rng.normal(3.6, 0.4, n_items),
            "time_sigma": rng.uniform(0.35, 0.5, n_items),
            "speed_sd": 0.25,
        },
        [f"Q{number:03d}" for number in range(1, n_items + 1)],
    )
    return ec.ItemBank(frame.assign(**columns))


def history(bank, n_persons, seed=0, n_items=None):
    return Population(bank, n_persons, rng=seed).sample(n_items, rng=seed)
