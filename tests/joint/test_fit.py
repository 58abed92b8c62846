import numpy as np
import pandas as pd
import pytest
from joint.reference import IDLING, dense_posterior, draw, true_bank

import engagecat as ec
from engagecat import engagement, irt, selection, simulate
from engagecat.engagement import joint
from engagecat.irt.fitting import CalibrationWarning

# The largest root mean squared error of each column, for 2,000 people on 40 items.
RECOVERY = {"a": 0.15, "b": 0.15, "le_a": 0.25, "le_b": 0.15, "time_beta": 0.03, "time_sigma": 0.03}
RECOVERY |= {"guess_beta": 0.07, "guess_sigma": 0.04, "guess_accuracy": 0.02, "speed_sd": 0.02}
RECOVERY |= {"corr_ability_le": 0.08, "corr_ability_speed": 0.08, "corr_le_speed": 0.08}


def sample(frame, n, seed, **options):
    _, responses, seconds, _ = draw(frame, n, seed, **options)
    return responses.astype(float), seconds


def assert_recovered(fit, frame, limits, allowance=1.0):
    assert fit.converged
    error = (fit.to_frame()[list(limits)] - frame[list(limits)]).pow(2).mean() ** 0.5
    assert (error < allowance * pd.Series(limits)).all(), error


def test_parameters_are_recovered_and_no_idling_is_invented():
    frame = true_bank(20, 40)
    fit = joint.fit(ec.ResponseData(*sample(frame, 2_000, 20)))
    assert_recovered(fit, frame, RECOVERY)
    assert fit.lapses.kept.to_dict() == {"guess": True, "idle": False}
    assert "idle_share" not in fit.to_frame() and "% guess" in repr(fit) and "<table" in fit._repr_html_()


def test_idling_is_found_where_there_is_some():
    frame = true_bank(21, 40, **IDLING)
    idle = {"idle_share": 0.03, "idle_beta": 0.07, "idle_sigma": 0.04, "idle_accuracy": 0.03}
    assert_recovered(joint.fit(ec.ResponseData(*sample(frame, 2_000, 21))), frame, RECOVERY | idle)


def test_missing_whole_second_and_stray_values_are_taken():
    frame, rng = true_bank(22, 40), np.random.default_rng(22)
    responses, seconds = sample(frame, 2_000, 22)
    responses[rng.random(responses.shape) < 0.3] = np.nan
    seconds = np.rint(seconds)
    for value, share in [(np.nan, 0.2), (0, 0.001), (86_014, 0.005)]:
        seconds[rng.random(seconds.shape) < share] = value
    assert_recovered(joint.fit(ec.ResponseData(responses, seconds)), frame, RECOVERY, allowance=1.8)


@pytest.mark.parametrize(
    "noise",
    [None, lambda rng, shape: -rng.gumbel(size=shape), lambda rng, shape: rng.standard_t(4, shape)],
    ids=["lognormal", "long fast tail", "both tails"],
)
def test_fast_and_slow_honest_work_is_no_lapse(noise):
    responses, seconds = sample(true_bank(23, 30, threshold=-60, speed_sd=0.4), 1_500, 23, noise=noise)
    data = ec.ResponseData(responses, seconds)
    fit = joint.fit(data)
    assert not fit.lapses.kept.any()
    np.testing.assert_allclose(fit.to_frame().a, irt.fit(responses).a, atol=0.08)
    assert joint.score(data, ec.ItemBank(fit.to_frame())).p_guess.max(axis=None) < 1e-9


def test_two_guessers_among_honest_people_are_found_and_it_settles():
    frame = true_bank(28, 60, threshold=-60)
    responses, seconds = sample(frame, 200, 28)
    responses[:2], seconds[:2] = sample(frame.assign(le_b=60), 2, 29)
    data = ec.ResponseData(responses, seconds)
    fit = joint.fit(data)
    share = joint.score(data, ec.ItemBank(fit.to_frame())).persons.disengaged
    assert fit.converged and share[:2].min() > 0.9 and share[2:].max() < 0.05


def test_it_is_deterministic_and_indifferent_to_order():
    data = ec.ResponseData(*sample(true_bank(24, 15), 900, 24))
    first = joint.fit(data).to_frame()
    pd.testing.assert_frame_equal(first, joint.fit(data).to_frame(), check_exact=True)
    turned = joint.fit(data.select(persons=data.persons[::-1], items=data.items[::-1])).to_frame()
    np.testing.assert_allclose(turned.loc[first.index], first, atol=0.01)


def test_degenerate_items_and_faulty_timers_do_not_sink_it():
    frame = true_bank(25, 30)
    responses, seconds = sample(frame, 1_500, 25)
    seconds[:, :3], responses[:, 3:6] = [0, 7, np.nan], [1, 0, np.nan]
    responses[:, 6], responses[:4] = 1 - responses[:, 6], np.nan
    data = ec.ResponseData(responses, seconds)
    with pytest.warns(CalibrationWarning, match="item '0', '1' are mostly zero or all the same"):
        bank = ec.ItemBank(joint.fit(data).to_frame())
    assert bank.a[6] < -0.3 and np.abs(bank.b - frame.b)[7:].mean() < 0.12
    # The stuck timer's zeros are not read as guesses.
    assert joint.score(data, bank).p_guess[0].mean() < 0.3


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.eye(4), TypeError, "ResponseData"),
        (ec.ResponseData(np.eye(4)), ValueError, "needs response times"),
        (ec.ResponseData(np.eye(2), np.eye(2) + 5), ValueError, "three people and three items"),
        (ec.ResponseData(np.eye(8), np.full((8, 8), 9.0)), ValueError, "all the same"),
    ],
)
@pytest.mark.filterwarnings("ignore:The times of person")
def test_unusable_data_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        joint.fit(data)


def test_scores_agree_with_a_dense_grid_and_align_by_id():
    frame = true_bank(26, 12, **IDLING).rename(index="q{}".format)
    _, responses, seconds, classes = draw(frame, 20, 26)
    responses[np.random.default_rng(26).random(responses.shape) < 0.2] = responses[0] = -1
    seconds[responses < 0] = np.nan
    tables = (
        pd.DataFrame(np.where(responses < 0, np.nan, x), columns=frame.index) for x in (responses, seconds)
    )
    found = joint.score(ec.ResponseData(*(table.iloc[:, ::-1] for table in tables)), ec.ItemBank(frame))
    means, _, chances = map(
        np.array, zip(*map(dense_posterior, [frame] * 20, responses, seconds), strict=True)
    )
    assert np.abs(found.persons[["theta", "le", "speed"]] - means).mean().max() < 0.02
    guess, idle = found.p_guess[frame.index].to_numpy(), found.p_idle[frame.index].to_numpy()
    np.testing.assert_array_equal(np.isnan(guess), responses < 0)
    assert np.nanmean(np.abs(guess + idle - chances)) < 0.01
    assert np.nanmean(guess[classes == 1]) > 0.8 and np.nanmean(idle[classes == 2]) > 0.8
    assert "20 people" in repr(found) and "<table" in found._repr_html_()


def test_scoring_refuses_items_that_the_bank_lacks():
    with pytest.raises(ValueError, match="no item '3' in the bank"):
        joint.score(ec.ResponseData(*sample(true_bank(0, 4), 5, 0)), ec.ItemBank(true_bank(0, 3)))


def test_the_joint_design_beats_the_oracle_and_covers_the_truth():
    people = simulate.scenario("heavy", 2_000, rng=27)
    history, others = people.sample(rng=27), people.others(3_000)
    found = {}
    for model, rule in [("joint", selection.expected_information()), ("2pl", selection.engagement_ranked())]:
        design = ec.Design(ec.calibrate(history, model=model), rule, max_items=20, stop_se=None)
        found[model] = simulate.run(design, others, rng=27).summary()
    assert (found["joint"].rmse / found["2pl"].rmse) ** 2 < 0.75
    assert 0.93 < found["joint"].coverage < 0.97


def test_it_finds_the_guesses_that_nt10_misses_in_real_data(real_data):
    folder = real_data / "mars_calibration"
    data = ec.read_data(folder / "responses.csv", times=folder / "times.csv")
    rapid = (engagement.ranks(data.times, engagement.thresholds(data.times)) == 1).to_numpy().sum()
    guess = joint.fit(data).lapses.loc["guess"]
    assert guess.kept and guess.clear * data.responses.count().sum() > 3 * rapid
    assert guess.accuracy == pytest.approx(0.25, abs=0.04)


def test_errors_that_are_merely_quick_are_no_guesses():
    _, responses, seconds, _ = draw(true_bank(2, 40, threshold=-60), 1000, 2)
    found = joint.fit(ec.ResponseData(responses, np.where(responses == 1, seconds, 0.6 * seconds)))
    assert not found.lapses.kept.any()
    assert found.to_frame().time_error.mean() == pytest.approx(np.log(0.6), abs=0.02)


def test_simulated_people_take_their_banks_time_over_errors():
    bank = ec.ItemBank(true_bank(2, 30, threshold=-60, time_error=0.5, corr_ability_speed=0.0))
    data = simulate.Population(bank, 4000, rng=0).sample(rng=0)
    extra = np.log(data.seconds) - bank.column("time_beta")
    assert extra[data.scored == 0].mean() > 0.2 and abs(extra.mean()) < 0.015
    predicted = ec.forms.Predictor(bank).predict(bank.items).time.mean()
    assert predicted == pytest.approx(data.seconds.sum(axis=1).mean(), rel=0.015)


def test_a_persons_dead_timer_is_no_guessing():
    frame = true_bank(0, 30)
    _, responses, seconds, _ = draw(frame, 20, 0)
    seconds[:10], seconds[10] = 0, 1
    with pytest.warns(CalibrationWarning, match="person '0'.* all the same"):
        persons = joint.score(ec.ResponseData(responses, seconds), ec.ItemBank(frame)).persons
    assert np.corrcoef(persons.theta[:10], responses[:10].sum(axis=1))[0, 1] > 0.9
    assert persons.disengaged[10] > 0.9
