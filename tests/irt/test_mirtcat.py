"""The engine against adaptive tests that mirtCAT gave."""

import numpy as np
import pandas as pd
import pytest
from irt.support import fixture, patterns, r_bank
from numpy.testing import assert_allclose, assert_array_equal

import engagecat as ec
from engagecat import selection, simulate

both_banks = pytest.mark.parametrize("bank", ["2pl", "4pl"])


RULES = {
    "mfi": selection.mfi(),
    "mpwi": selection.posterior_weighted(),
    "mlwi": selection.likelihood_weighted(),
    "mepv": selection.min_expected_variance(),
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
    if settings.get("estimator") == "ml":
        # For an extreme pattern mirtCAT reports the MAP at which both choose the next item.
        right = log.groupby("person").response.cumsum()
        mixed = ((right > 0) & (right < log.position)).to_numpy()
        assert (log.theta[~mixed].abs() == 6).all()
        log, expected = log[mixed], expected[mixed]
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
@pytest.mark.parametrize("estimator", ["map", "ml", "wle"])
def test_estimators(estimator, bank):
    # mirt takes these standard errors from a numerical second derivative.
    check(estimator, bank, se_tolerance=2e-4, estimator=estimator)
