"""The engine against adaptive tests that mirtCAT gave."""

import numpy as np
import pandas as pd
import pytest
from irt.support import fixture, patterns, r_bank
from numpy.testing import assert_allclose, assert_array_equal

import engagecat as ec
from engagecat import irt, selection, simulate

both_banks = pytest.mark.parametrize("bank", ["2pl", "4pl"])


def plug_in_variance(state):
    """mirtCAT's MEPV, which weighs the two responses by their chance at the point estimate."""
    curves, nodes = state.bank.curves, state.nodes
    total, first, second = (state.posterior * nodes**k @ curves.likelihood(nodes[:, None]) for k in range(3))
    variance = second / total - (first / total) ** 2
    return -(curves.likelihood(state.theta[:, None]) * variance).sum(axis=0)


RULES = {
    "mfi": selection.mfi(),
    "mpwi": selection.posterior_weighted(),
    "mlwi": selection.likelihood_weighted(),
    "mepv": plug_in_variance,
    "kl": selection.kullback_leibler(0.1),
    "seq": selection.fixed_order(),
}
STOPS = {
    "interval": {"classify": ec.Interval(0.25)},
    "sprt": {"classify": ec.SPRT(0.25, delta=0.5)},
    "change": {"stop_change": 0.05},
}


def recorded(case, bank):
    responses = patterns(fixture("cat_responses").query("bank == @bank"))
    return fixture("cat_runs").query("case == @case and bank == @bank"), responses


def check(case, bank, se_tolerance=1e-5, **settings):
    expected, responses = recorded(case, bank)
    design = ec.Design(ec.ItemBank(r_bank(bank)), **{"max_items": 12, "stop_se": None} | settings)
    log = simulate.run(design, ec.ResponseData(responses)).log
    assert_array_equal(log[["person", "item"]].astype(int), expected[["person", "item"]])
    assert_allclose(log.theta, expected.theta, atol=1e-5, rtol=0)
    assert_allclose(log.se, expected.se, atol=se_tolerance, rtol=0)


def test_the_papers_design():
    check("mfi", "paper", max_items=30, stop_se=0.25)


def test_six_items():
    bank = ec.ItemBank(pd.DataFrame({"a": [1.2, 0.8, 1.5, 2, 1, 1.7], "b": [-1, 0, 0.5, 1, -0.5, -0.2]}))
    log = simulate.run(ec.Design(bank, max_items=6), ec.ResponseData(np.array([[1, 0, 1, 0, 1, 1]]))).log
    assert log.item.tolist() == [5, 3, 2, 4, 0, 1]
    assert_allclose(log.theta, [0.50195512, 0.18086153, 0.53165845, 0.6303199, 0.68744793, 0.52704252])
    assert_allclose(log.se, [0.83364983, 0.69596635, 0.61732968, 0.5960271, 0.5803042, 0.56121195])


@both_banks
@pytest.mark.parametrize("case", RULES)
def test_rules(case, bank):
    # mirtCAT chooses the first item by a setting of its own.
    first = [] if case in ("mfi", "seq") else recorded(case, bank)[0].item[:1].tolist()
    check(case, bank, rule=RULES[case], start_items=first)


@both_banks
@pytest.mark.parametrize("case", STOPS)
def test_stops(case, bank):
    check(case, bank, max_items=20, **STOPS[case])


@both_banks
@pytest.mark.parametrize("estimator", ["map", "wle"])
def test_estimators(estimator, bank):
    # mirt takes these standard errors from a numerical second derivative.
    check(estimator, bank, se_tolerance=2e-4, estimator=estimator)


@both_banks
def test_ml_along_mirtcats_histories(bank):
    """mirtCAT reports MAP until a person has both a right and a wrong answer."""
    expected, responses = recorded("ml", bank)
    given = pd.get_dummies(expected.item).reindex(columns=range(40), fill_value=False)
    so_far = np.where(given.groupby(expected.person).cummax(), responses[expected.person], np.nan)
    mixed = (so_far == 0).any(axis=1) & (so_far == 1).any(axis=1)
    theta = np.where(mixed, irt.ml(so_far, **r_bank(bank)).theta, irt.map(so_far, **r_bank(bank)).theta)
    assert_allclose(theta, expected.theta, atol=1e-5, rtol=0)
