import re

import numpy as np
import pandas as pd
import pytest
from blueprint.cases import all_tests, frame, meeting, refusal, written

from engagecat.blueprint import Blueprint
from engagecat.blueprint.conflicts import fewest_in_conflict

TABLE = pd.DataFrame(
    {
        "area": ["algebra"] * 5 + ["geometry"] * 10 + ["number"] * 5,
        "grade": [1.0, 2.0, np.nan, 1.0] * 5,
        "words": np.arange(1, 21),
    }
)


def areas(**targets):
    return {"content": {"area": targets}}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (areas(geometry=(6, 7), algebra=(8, 9)), "Content rule 'algebra' needs 8 items, but the bank has 5."),
        (
            areas(geometry=(0, 0)) | {"exclude": [0]},
            "content rule 'geometry' (exactly 0 by 'area'); excluding item '0'",
        ),
        ({"exclude": range(11)}, "leaves 9 items of the bank to choose from, but the test needs 10."),
        ({"totals": {"words": (None, 50)}}, "'words' (at most 50): it ranges from 55 to 155."),
        ({"totals": {"words": (60.2, 60.8)}}, "the total of 'words' (60.2 to 60.8)"),
        (areas(algebra=40, geometry=60), "Write 40% as 0.4"),
        (areas(algebra=40.0, geometry=60.0), "Write 40% as 0.4"),
        (areas(algebra=0.6, geometry=0.6), "add up to 1.2"),
        (areas(algebra=0.2, geometry=0.2, number=0.2), "add up to 0.6, not 1"),
        (areas(algebra=0.2, geometry=3), "mixes shares and counts"),
        (areas(algebra=(0.2, 0.4)), "whole numbers"),
        (areas(algebra=-1), "whole numbers"),
        (areas(algebra=(4, 2)), "low bound above"),
        (areas(algebra=float("nan")), "needs (low, high)"),
        (areas(algebra=True), "needs (low, high)"),
        (areas(Algebra=(0, 2)), "'Algebra' matches no item: 'area' has 'algebra', 'geometry', 'number'"),
        (areas(), "names no label"),
        ({"content": {"topic": {"algebra": 1}}}, "needs the bank column 'topic'"),
        ({"content": {"algebra": (1, 2)}}, "as a dict"),
        ({"content": {"words": {1: 1, "1": 0}}}, "twice"),
        ({"enemies": [0, 1]}, "Each enemy set is a list"),
        ({"enemies": [(3, 3)]}, "two different items"),
        ({"enemies": [(3, 99)]}, "no item '99'"),
        ({"include": "12"}, "list of item ids"),
        ({"totals": {"words": 100}}, "needs (low, high)"),
        ({"totals": {"grade": (0, 9)}}, "see item '2'"),
        ({"totals": {"seconds": (0, 9)}}, "time model"),
    ],
)
def test_a_bad_blueprint_is_refused_with_its_cause(spec, message):
    assert message in refusal(TABLE, 10, **spec)


def test_only_the_rules_in_conflict_are_named():
    message = refusal(
        TABLE, 10, **areas(algebra=(1, 4)), enemies=[(1, 2), (7, 8), (9, 10)], include=[0, 7, 8]
    )
    assert message == (
        "No test of 10 items can meet these together: "
        "including item '7'; including item '8'; the enemy set '7', '8'."
    )


def test_a_conflict_is_minimal_among_many_rules():
    rng = np.random.default_rng(0)
    for _ in range(200):
        clashes = [set(rng.choice(30, rng.integers(1, 5), replace=False)) for _ in range(3)]

        def possible(rules, clashes=clashes):
            return not any(clash <= set(rules) for clash in clashes)

        found = fewest_in_conflict(possible, list(range(30)))
        assert not possible(found)
        assert all(possible(set(found) - {rule}) for rule in found)


def test_refuses_exactly_the_blueprints_that_no_test_meets():
    rng, every, refused = np.random.default_rng(1), all_tests(12, 5), 0
    for _ in range(60):
        table = frame(rng, 12)
        spec = written(rng, table, 5, totals=True)
        message = refusal(table, 5, **spec)
        assert (message is None) == meeting(every, table, **spec).any()
        refused += message is not None
    assert 10 < refused < 50


def test_shares_become_the_whole_numbers_either_side():
    rules = Blueprint(**areas(algebra=0.33, geometry=0.33, number=0.33)).compile(TABLE, 9).rules
    assert [(rule.low, rule.high) for rule in rules] == [(3, 3)] * 3
    rules = Blueprint(**areas(algebra=0.25, number=0)).compile(TABLE, 10).rules
    assert [(rule.low, rule.high, len(rule.members)) for rule in rules] == [(2, 3, 5), (0, 0, 5), (7, 8, 10)]


def test_labels_and_ids_match_as_a_file_would_hold_them():
    constraints = Blueprint({"grade": {1: (2, None)}, "words": {"3": 1}}, include=["4"]).compile(TABLE, 5)
    assert [len(rule.members) for rule in constraints.rules] == [10, 1, 1]
    assert re.search("at least 2 by 'grade'.*including item '4'", repr(constraints), re.DOTALL)


def test_later_changes_to_the_arguments_change_nothing():
    content, enemies = {"area": {"algebra": [1, 2]}}, [[0, 1]]
    blueprint = Blueprint(content, enemies)
    content["area"]["algebra"][0], enemies[0][1] = 9, 0
    assert blueprint == Blueprint({"area": {"algebra": (1, 2)}}, [(0, 1)])


def test_seconds_are_the_mean_times_of_the_time_model():
    rng = np.random.default_rng(2)
    table = TABLE.assign(time_beta=np.linspace(2, 4, 20), time_sigma=0.5, speed_sd=0.3)
    drawn = np.exp(
        table["time_beta"].to_numpy() + rng.normal(0, 0.3, (50_000, 1)) + rng.normal(0, 0.5, (50_000, 20))
    )
    (rule,) = Blueprint(totals={"seconds": (None, 400)}).compile(table, 10).rules
    np.testing.assert_allclose(rule.values, drawn.mean(axis=0), rtol=0.015)
