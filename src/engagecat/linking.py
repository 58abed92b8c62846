"""Which items can share a scale: those joined by a chain of people who answered both."""

import numpy as np

from engagecat.arrays import MISSING, Ints


def linked_groups(scored: Ints) -> list[Ints]:
    """The item positions of each linked group, largest first. An item that nobody answered is in none."""
    seen = scored != MISSING
    unplaced = seen.any(axis=0)
    waiting = np.ones(len(seen), bool)
    groups = []
    while unplaced.any():
        reached = unplaced.argmax(keepdims=True)
        group = []
        # Breadth first, so that each person's row and each item's column is read once at most.
        while reached.size:
            group.append(reached)
            unplaced[reached] = False
            if not unplaced.any():
                break
            people = waiting & seen[:, reached].any(axis=1)
            waiting &= ~people
            reached = np.flatnonzero(unplaced & seen[people].any(axis=0))
        groups.append(np.sort(np.concatenate(group)))
    return sorted(groups, key=len, reverse=True)
