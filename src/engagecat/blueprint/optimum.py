"""The best choice of items for each of a block of people."""

import numpy as np

from engagecat.arrays import Bools, Floats
from engagecat.blueprint.constraints import Constraints
from engagecat.blueprint.solver import Problem


def best_choices(
    constraints: Constraints, gain: Floats, pool: Bools, need: Floats, room: Floats
) -> tuple[Bools, Bools]:
    """Each person's items with the largest sum of `gain`, and whether any choice meets their bounds."""
    chosen, found = np.zeros(pool.shape, dtype=bool), np.zeros(len(pool), dtype=bool)
    for row in range(len(pool)):
        items = Problem(constraints, np.flatnonzero(pool[row]), need[row], room[row]).best(gain[row])
        if items is not None:
            chosen[row, items], found[row] = True, True
    return chosen, found
