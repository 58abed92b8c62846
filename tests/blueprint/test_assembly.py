import numpy as np
import pandas as pd
import pytest
from blueprint.cases import all_tests, frame, meeting, possible_cases

import engagecat as ec
from engagecat import forms, irt
from engagecat.forms.moments import GOALS


def calibrated(rng, table):
    m = len(table)
    curves = {"a": rng.lognormal(0, 0.4, m), "b": rng.normal(size=m)}
    times = {"time_beta": rng.normal(3.4, 0.45, m), "time_sigma": rng.uniform(0.3, 0.6, m), "speed_sd": 0.25}
    return forms.Predictor(ec.ItemBank.from_frame(table.assign(**curves, **times)))


def pool(m, seed=0):
    rng = np.random.default_rng(seed)
    return calibrated(rng, frame(rng, m))


def predicted(predictor, items):
    form = predictor.predict(items)
    return dict(
        zip(GOALS, [form.score.mean(), form.score.std(), form.time.mean(), form.time.std()], strict=True)
    )


def held(predictor, assembly):
    return np.array([predictor.items.isin(form) for form in assembly.forms])


@pytest.mark.parametrize("column", ["key", "b", "a", "time_beta"])
def test_meets_reachable_goals_even_at_the_edge_of_the_pool(column):
    predictor = pool(170)
    goals = predicted(predictor, predictor.bank.to_frame().sort_values(column).index[:35])
    assembly = forms.assemble(predictor, 35, **goals)
    assert assembly.met and len(set(assembly.items)) == 35
    assert predicted(predictor, assembly.items) == pytest.approx(goals, rel=0.01)
    assert assembly.table["predicted"].tolist() == pytest.approx(
        list(predicted(predictor, assembly.items).values())
    )
    assert forms.assemble(predictor, 35, **goals).items == assembly.items


def test_meets_goals_on_real_history(real_data):
    folder = real_data / "credential_form1"
    predictor = forms.Predictor(ec.read_data(folder / "responses.csv", times=folder / "times.csv"))
    goals = predicted(predictor, predictor.items[40:75])
    assert predicted(predictor, forms.assemble(predictor, 35, **goals).items) == pytest.approx(
        goals, rel=0.01
    )


def test_small_pools_keep_every_constraint_and_find_the_form_that_was_planted():
    for rng, table, spec, _, valid in possible_cases(7, 15, m=14, totals=True):
        predictor = calibrated(rng, table)
        assembly = forms.assemble(
            predictor, 5, **predicted(predictor, table.index[rng.choice(valid)]), **spec
        )
        assert meeting(held(predictor, assembly), table, **spec).all()
        assert assembly.met


def test_a_goal_out_of_reach_is_missed_by_the_least_possible_and_says_so():
    predictor = pool(12)
    assembly = forms.assemble(predictor, 5, score_sd=4)
    widest = predictor.moments.of(np.nonzero(all_tests(12, 5))[1].reshape(-1, 5))[:, 1].max()
    (row,) = assembly.table.itertuples()
    assert (row.goal, row.met, assembly.met) == ("score_sd", False, False)
    assert (row.miss, row.relative_miss) == pytest.approx((widest - 4, widest / 4 - 1))
    assert "score_sd missed by more than 1%" in repr(assembly)


def test_meets_an_information_curve():
    predictor, thetas = pool(200), [-2, -1, 0, 1, 2]

    def curve(items):
        bank = predictor.bank.select(items)
        return irt.test_information(thetas, bank.a, bank.b)

    target = pd.Series(curve(predictor.items[:30]), thetas)
    assembly = forms.assemble(predictor, 30, information=target, exclude=predictor.items[:5])
    np.testing.assert_allclose(curve(assembly.items), target, rtol=0.01)


@pytest.mark.parametrize(("n_forms", "max_overlap"), [(3, 0), (5, 0), (6, 4)])
def test_parallel_forms_match_and_overlap_no_more_than_allowed(n_forms, max_overlap):
    predictor = pool(100)
    spec = {
        "content": {"area": {"a": (5, 9), "b": (4, None)}},
        "include": ["i9"],
        "enemies": [("i1", "i2", "i3")],
    }
    assembly = forms.assemble(predictor, 20, n_forms=n_forms, max_overlap=max_overlap, **spec)
    chosen = held(predictor, assembly) * 1
    assert meeting(chosen, predictor.bank.to_frame(), **spec).all() and (chosen.sum(axis=1) == 20).all()
    assert (assembly.overlap.to_numpy() == chosen @ chosen.T).all()
    assert np.triu(chosen @ chosen.T, 1).max() <= max_overlap + 1
    moments = pd.DataFrame([predicted(predictor, form) for form in assembly.forms])
    assert assembly.met and ((moments / moments.mean() - 1).abs() <= 0.01).all(axis=None)


@pytest.mark.parametrize("max_overlap", [0, 1])
def test_forms_are_solved_together_when_the_first_would_starve_the_rest(max_overlap):
    # The goal pulls every scarce item into the first form.
    table = pd.DataFrame({"a": 1.0, "b": [-2.0] * 6 + [2.0] * 14, "area": ["scarce"] * 6 + ["other"] * 14})
    predictor, least = forms.Predictor(ec.ItemBank.from_frame(table)), 2 + max_overlap
    assembly = forms.assemble(
        predictor,
        6,
        score_mean=5,
        content={"area": {"scarce": (least, None)}},
        n_forms=3,
        max_overlap=max_overlap,
    )
    chosen = held(predictor, assembly) * 1
    assert (chosen[:, :6].sum(axis=1) == least).all()
    assert np.triu(chosen @ chosen.T, 1).max() == max_overlap


def test_completes_a_begun_form_in_its_order():
    predictor = pool(60)
    items = forms.assemble(predictor, 10, include=["i7", "i3"], totals={"seconds": (None, 350)}).items
    assert items[:2] == ["i7", "i3"] and len(set(items)) == 10
    assert predictor.predict(items).time.mean() <= 350
    assert forms.assemble(predictor, 2, include=["i7", "i3"], score_mean=1).items == ["i7", "i3"]
    assert forms.assemble(predictor, 60, score_mean=1).items == list(predictor.items)


def test_items_of_unknown_time_are_left_out_aloud():
    rng = np.random.default_rng(0)
    times = rng.lognormal(3, 0.4, (200, 12))
    times[:, 0] = np.nan
    predictor = forms.Predictor(ec.ResponseData(rng.random((200, 12)) < 0.6, times))
    assembly = forms.assemble(predictor, 11, time_mean=240)
    assert assembly.items == list(range(1, 12)) and "'0' has no known time" in repr(assembly)
    assert "not matched on time" in repr(forms.assemble(predictor, 5, n_forms=2))
    with pytest.raises(ec.BlueprintError, match="whose time is unknown"):
        forms.assemble(predictor, 5, time_mean=100, include=[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_items": 61}, "needs 61 items, but the bank has 60"),
        ({"n_items": 0}, "n_items must be"),
        ({"score_mean": float("nan")}, "score_mean must be a positive number"),
        ({"information": [5, 6]}, "maps abilities to targets"),
        ({"information": {0: -1}}, "information at 0"),
        ({"n_forms": 7}, "60 items are too few for 7 forms"),
        ({"n_forms": 10**6}, "over the limit"),
        (
            {"n_forms": 4, "content": {"area": {"a": (8, None), "b": (1, 5)}}},
            r"these: content rule 'a' [^;]*$",
        ),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        forms.assemble(pool(60), **{"n_items": 10} | arguments)


def test_a_time_goal_needs_times():
    predictor = forms.Predictor(ec.ItemBank.from_frame(pd.DataFrame({"a": [1, 1], "b": [0, 1]})))
    with pytest.raises(ValueError, match="needs a history with times"):
        forms.assemble(predictor, 1, time_sd=3)


def test_many_parallel_forms_fit_into_a_tight_pool():
    # Spread evenly, two of these forms would share 4.2 items.
    found = forms.assemble(pool(170), 35, n_forms=10, max_overlap=5).forms
    assert [len(set(form)) for form in found] == [35] * 10
    assert max(len(set(a) & set(b)) for at, a in enumerate(found) for b in found[:at]) <= 5
