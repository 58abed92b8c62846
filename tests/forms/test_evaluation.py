import numpy as np
import pandas as pd
import pytest
from forms.histories import history, known_bank
from scipy import stats

import engagecat as ec
from engagecat import forms

BANK = known_bank(24)


@pytest.fixture(scope="module")
def data():
    sample = history(BANK, 200)
    names = [f"P{number:03d}" for number in range(200)]
    return ec.ResponseData(sample.responses.set_axis(names), sample.times.set_axis(names))


def test_one_split_agrees_with_a_plain_calculation(data):
    result = forms.evaluate(data, splits=1, rng=7)
    order = np.random.default_rng(7).permutation(200)
    halves = {"fit": order[:100], "prediction": order[100:]}
    predictor = forms.Predictor(data.select(persons=data.persons[halves["fit"]]))
    learnt = data.seconds[halves["fit"]].sum(axis=1)
    stage = [min(int(10 * x / 24), 9) for x in range(25)]
    for criterion, rows in halves.items():
        observed = (
            pd.Series(data.scored[rows].sum(axis=1)).map(stage.__getitem__).value_counts(normalize=True)
        )
        for model in forms.SCORE_MODELS:
            chances = pd.Series(predictor.predict(data.items, score_model=model).score.probabilities)
            gap = chances.groupby(stage).sum().sub(observed, fill_value=0)
            assert result.scores.loc[criterion, model] == pytest.approx(np.sqrt((gap**2).mean()), rel=1e-3)
        totals, scale = np.sort(data.seconds[rows].sum(axis=1)), learnt.var(ddof=1) / learnt.mean()
        gap = stats.gamma.cdf(totals, learnt.mean() / scale, scale=scale) - (np.arange(100) + 0.5) / 100
        assert result.times.loc[criterion, "gamma"] == pytest.approx(np.sqrt((gap**2).mean()))


def test_tables_have_a_row_a_form_and_favour_the_true_models(data):
    result = forms.evaluate(data, {"A": BANK.items, "B": BANK.items[:12]}, splits=12, rng=0)
    assert list(result.scores.index) == [("fit", "A"), ("fit", "B"), ("prediction", "A"), ("prediction", "B")]
    assert list(result.times) == [*forms.TIME_MODELS, "chosen"]
    assert (result.scores["2pl"] < result.scores["binomial"]).all()
    assert (result.times["lognormal"] < result.times["normal"]).all()
    assert (result.scores_se < result.scores).all(axis=None)
    assert "12 half splits of 200 people" in repr(result)


def test_only_complete_records_count_in_any_order(data):
    responses = data.responses
    responses.iloc[:30, 0] = np.nan
    one, other = (
        forms.evaluate(ec.ResponseData(each), splits=2, rng=1) for each in (responses, responses[::-1])
    )
    pd.testing.assert_frame_equal(one.scores, other.scores)
    assert (one.times, one.n_persons.item()) == (None, 170)


def test_a_form_that_nobody_took_whole_is_refused():
    with pytest.raises(ValueError, match="20 people who took all 24 items, but there are 0"):
        forms.evaluate(history(BANK, 50, n_items=10))
