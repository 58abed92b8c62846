import numpy as np
import pytest
from scipy import optimize, stats

from engagecat import engagement
from engagecat.engagement.timing import SpeedPosterior

BETA, SIGMA, SPEED_SD = np.array([2.0, 3.0, 3.5, 4.0]), np.array([0.3, 0.6, 0.4, 0.5]), 0.3


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.exp(BETA - rng.normal(0, SPEED_SD, (n, 1)) + SIGMA * rng.normal(size=(n, 4)))


def log_likelihood(seconds, beta, sigma, speed_sd):
    """Straight from the multivariate normal of each pattern of observed log times."""
    covariance, seen = np.diag(sigma**2) + speed_sd**2, ~np.isnan(seconds)
    return sum(
        stats.multivariate_normal(beta[has], covariance[has][:, has])
        .logpdf(np.log(seconds[(seen == has).all(axis=1)][:, has]))
        .sum()
        for has in np.unique(seen, axis=0)
        if has.any()
    )


def test_the_fit_maximises_the_marginal_likelihood():
    seconds = draw(1_500)
    seconds[:400, 0] = seconds[300:800, 2] = seconds[-5:] = np.nan
    model = engagement.fit_times(seconds)
    best = optimize.minimize(
        lambda x: -log_likelihood(seconds, x[:4], x[4:8], x[8]) / 1_500, [*BETA, *SIGMA, SPEED_SD]
    )
    assert model.converged
    np.testing.assert_allclose([*model.beta, *model.sigma, model.speed_sd], best.x, atol=1e-3)
    assert model.log_likelihood == pytest.approx(
        log_likelihood(seconds, model.beta, model.sigma, model.speed_sd)
    )
    assert (model.speed[-1], model.speed_se[-1]) == pytest.approx((0, model.speed_sd))


def test_dirty_whole_second_times_do_not_move_the_fit():
    clean = draw(5_000)
    dirty = clean.round()
    dirty[:50, 1], dirty[50:60, 2], dirty[60:300, 3] = 0, 86_000, 1
    expected, found = engagement.fit_times(clean), engagement.fit_times(dirty, engagement.thresholds(dirty))
    assert found.n_outliers == 10
    assert "10 outliers left out" in repr(found)
    np.testing.assert_allclose(found.to_frame(), expected.to_frame(), atol=0.01)
    np.testing.assert_allclose(found.to_frame(), np.c_[BETA, SIGMA, [SPEED_SD] * 4], atol=0.025)


def test_an_item_without_times_borrows_and_says_so():
    seconds = draw(500)
    with pytest.warns(UserWarning, match="'4' has no usable times"):
        model = engagement.fit_times(np.c_[seconds, np.zeros(500)])
    assert model.beta[4] == np.median(model.beta[:4])
    np.testing.assert_allclose(model.to_frame()[:4], engagement.fit_times(seconds).to_frame(), atol=1e-3)
    with pytest.raises(ValueError, match="positive times"):
        engagement.fit_times(np.zeros((5, 3)))


@pytest.mark.parametrize(
    "seconds",
    [
        np.full((50, 3), 7.0),
        draw(50)[:, [0, 0, 0]],
        draw(1),
        draw(200)[:, :1],
        np.random.default_rng(0).lognormal(3, 0.5, (2_000, 10)),
    ],
    ids=["constant", "a total on every item", "one person", "one item", "no differences in speed"],
)
def test_degenerate_times_give_a_usable_model(seconds):
    model = engagement.fit_times(seconds)
    assert model.converged
    assert (model.to_frame() > 0).all(axis=None)
    np.testing.assert_allclose(model.beta, np.log(seconds).mean(axis=0), atol=1e-4)


def test_the_speed_posterior_matches_numerical_integration():
    seconds = np.array([[5.0, 30.0, 20.0], [np.nan, 0.0, 90.0], [np.nan, np.nan, 86_000], [1.0] * 3])
    posterior = SpeedPosterior(BETA, SIGMA, np.full(4, SPEED_SD), 4)
    for item in range(3):
        posterior.update(np.full(4, item), seconds[:, item])
    posterior.keep(np.arange(3))
    nodes = np.linspace(-3, 3, 2_001)
    for person in range(3):
        weights = stats.norm.pdf(nodes, 0, SPEED_SD)
        for item in np.flatnonzero((seconds[person] > 0) & (seconds[person] < 86_000)):
            weights *= stats.norm.pdf(np.log(seconds[person, item]), BETA[item] - nodes, SIGMA[item])
        weights /= weights.sum()
        mean = weights @ nodes
        expected = weights @ stats.lognorm.mean(SIGMA, scale=np.exp(BETA - nodes[:, None]))
        assert posterior.speed[person] == pytest.approx(mean)
        assert posterior.speed_se[person] ** 2 == pytest.approx(weights @ (nodes - mean) ** 2)
        np.testing.assert_allclose(posterior.expected_seconds()[person], expected)
