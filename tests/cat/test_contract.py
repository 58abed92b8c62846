"""Every rule with every control, on an ordinary and a joint bank, down to people with one item or none."""

import numpy as np
import pytest
from cat.material import RULES, make_bank, make_data

import engagecat as ec
from engagecat import simulate

LENGTH = 5
ORDINARY = make_bank(18, asymptotes=True)
JOINT = ORDINARY.assign(
    **simulate.scenario("heavy", n_persons=1, n_items=18, rng=0)
    .bank.to_frame()
    .iloc[0]
    .filter(regex="guess|cor")
)
AREA = ORDINARY.to_frame()["area"]


def sparse_data():
    data = make_data(ORDINARY, 7)
    responses, times = data.responses, data.times
    responses.loc["p0"] = np.nan
    responses.loc["p1", "q1":] = np.nan
    responses.loc["p2"], responses.loc["p3"] = 1, 0
    times.loc["p4"] = 0.0
    return ec.ResponseData(responses, times)


DATA = sparse_data()


def algebra(test):
    return (AREA[test["item"]] == "algebra").sum()


def full(test):
    return len(test) == LENGTH


def stops_when(condition):
    """The test ended at the first position where the condition held, or ran its full length."""

    def check(test):
        held = np.asarray(condition(test))
        return not held[:-1].any() and (held[-1] or full(test))

    return check


# Each control, and what must then be true of the test of anyone who could be given the whole bank.
CONTROLS = {
    "length": ({}, full),
    "whole bank": ({"max_items": 99}, lambda test: len(test) == 18),
    "se": (
        {"stop_se": 0.75, "min_items": 2},
        stops_when(lambda test: (test.se < 0.75) & (test.position >= 2)),
    ),
    "time": ({"max_seconds": 30}, stops_when(lambda test: test.seconds.cumsum() >= 30)),
    "change": ({"stop_change": 0.2}, lambda test: full(test) or abs(np.diff([0, *test.theta])[-1]) < 0.2),
    "information": ({"min_information": 99}, lambda test: len(test) == 1),
    "interval": (
        {"classify": ec.Interval(0, 0.6)},
        stops_when(lambda test: test.theta.abs() > 0.841621 * test.se),
    ),
    "sprt": ({"classify": ec.SPRT(0, 1, 0.2, 0.2)}, lambda test: len(test) <= LENGTH),
    "own stop": ({"stop": lambda state: state.theta > 0.3}, stops_when(lambda test: test.theta > 0.3)),
    "map": ({"estimator": "map", "final": "wle"}, full),
    "ml": ({"estimator": "ml", "final": "eap"}, full),
    "wle": ({"estimator": "wle", "prior_mean": np.linspace(-1, 1, 7), "prior_sd": 1.5}, full),
    "discount": ({"discount": "always", "start_theta": 1.0}, full),
    "no slot": ({"max_shown": 8}, lambda test: (~test.flagged).sum() == LENGTH or len(test) == 8),
    "start": (
        {"start_items": ["q7", "q2"], "start_top": 3},
        lambda test: test["item"].tolist()[:2] == ["q7", "q2"],
    ),
    "randomesque": ({"randomesque": 4}, full),
    "progressive": ({"progressive": True}, full),
    "exposure": ({"max_exposure": 0.6}, full),
    "bounds": (
        {"content": {"area": {"algebra": (3, 4)}}, "stop_se": 0.9},
        lambda test: 3 <= algebra(test) <= 4,
    ),
    "shares": (
        {"content": {"area": {"algebra": 0.6, "geometry": 0.2, "number": 0.2}}},
        lambda test: algebra(test) == 3,
    ),
    "enemies": (
        {"enemies": [ORDINARY.items[:12]], "include": ["q17"], "exclude": ["q16"]},
        lambda test: (
            test["item"].isin(ORDINARY.items[:12]).sum() <= 1 and {"q16", "q17"} & {*test["item"]} == {"q17"}
        ),
    ),
    "own exclusions": (
        {"exclude": {"p5": ORDINARY.items[:10]}},
        lambda test: test.person.iloc[0] != "p5" or not test["item"].isin(ORDINARY.items[:10]).any(),
    ),
    "shadow": (
        {"totals": {"words": (None, 140)}, "content": {"area": {"algebra": (2, 2)}}, "randomesque": 2},
        lambda test: (
            full(test) and algebra(test) == 2 and ORDINARY.to_frame().words[test["item"]].sum() <= 140
        ),
    ),
}


@pytest.mark.filterwarnings("ignore:max_exposure")
@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("bank", [ORDINARY, JOINT], ids=["ordinary", "joint"])
def test_every_control_works_with_every_rule(bank, name):
    for control, (options, holds) in CONTROLS.items():
        design = ec.Design(bank, RULES[name], **{"max_items": LENGTH, "stop_se": None} | options)
        result = simulate.run(design, DATA, rng=0)
        log, persons = result.log, result.persons
        assert np.isfinite(persons[["theta", "se"]]).all(axis=None), control
        assert not log.duplicated(["person", "item"]).any(), control
        assert persons.n_items["p0"] == 0, control
        assert persons.n_items["p1"] <= 1, control
        assert (persons.stop_reason != "testing").all(), control
        for person, test in log[~log.person.isin(["p0", "p1"])].groupby("person"):
            assert holds(test), (control, person)
