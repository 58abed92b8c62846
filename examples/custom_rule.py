"""A selection rule of one's own, beside MFI, on synthetic examinees who answer inside the loop."""

import numpy as np

import engagecat as ec
from engagecat import selection, simulate


def easier_after_a_flag(state):
    """Information, among items that a person is likely to get right if their last response was flagged."""
    drifting = state.flagged[:, -1:].any(axis=1, keepdims=True)
    return state.information * np.where(drifting & (state.probability < 0.6), 0.1, 1)


people = simulate.synthetic_population(2_000, 80)
bank = ec.calibrate(people.sample(rng=1))
rules = {"MFI": selection.mfi(), "Easier after a flag": easier_after_a_flag}

# Every control works with a rule of one's own.
designs = {name: ec.Design(bank, rule, max_items=15, randomesque=3) for name, rule in rules.items()}
comparison = simulate.compare(designs, people, rng=2)
print(comparison, comparison.differences().round(3), sep="\n\n")
