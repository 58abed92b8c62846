"""Why no test can meet a blueprint."""

import numpy as np

from engagecat.blueprint.constraints import BlueprintError, Constraints, Rule
from engagecat.blueprint.solver import Problem

_MOST_NAMED = 20


def require_possible(constraints: Constraints) -> None:
    """Refuse an impossible blueprint, naming rules that conflict, none of which can be left out."""
    if constraints.n_items > len(constraints.items):
        raise BlueprintError(
            f"The test needs {constraints.n_items} items, but the bank has {len(constraints.items)}."
        )
    if _possible(constraints):
        return
    guilty = _conflict(constraints, [], list(constraints.rules))
    if len(guilty) == 1:
        raise BlueprintError(_alone(guilty[0], constraints))
    named = [str(rule) for rule in constraints.rules if rule in guilty]
    more = f"; and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    raise BlueprintError(
        f"No test of {constraints.n_items} items can meet these together: {'; '.join(named[:_MOST_NAMED])}{more}."
    )


def _possible(constraints: Constraints) -> bool:
    return not constraints.rules or Problem.whole(constraints).best() is not None


def _conflict(constraints: Constraints, kept: list[Rule], suspects: list[Rule]) -> list[Rule]:
    """The fewest suspects that conflict with `kept`, found by halving (Junker's QuickXplain)."""
    if len(suspects) == 1:
        return suspects

    def needed(settled: list[Rule], others: list[Rule]) -> list[Rule]:
        possible = _possible(constraints.only(kept + settled))
        return _conflict(constraints, kept + settled, others) if possible else []

    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    late = needed(first, second)
    return (needed(late, first) if late else _conflict(constraints, kept, first)) + late


def _alone(rule: Rule, constraints: Constraints) -> str:
    name, length = rule.name[0].upper() + rule.name[1:], constraints.n_items
    if rule.values is not None:
        ordered = np.sort(rule.values)
        return (
            f"No test of {length} items can meet {rule}: its lowest is {ordered[:length].sum():g} "
            f"and its highest {ordered[-length:].sum():g}."
        )
    if rule.low > len(rule.members):
        return f"{name} needs {rule.low:g} items, but the bank has {len(rule.members)}."
    if rule.low > length:
        return f"{name} needs {rule.low:g} items, but the test has {length}."
    left = len(constraints.items) - len(rule.members) + rule.high
    return f"{name} leaves {left:g} items of the bank to choose from, but the test needs {length}."
