"""A generator and a slow, dense three-axis posterior, sharing no code with the library."""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import multivariate_normal, norm


def true_bank(seed, n_items=120, threshold=-1.25, **columns):
    rng = np.random.default_rng(seed)
    b = rng.normal(-0.3, 1, n_items)
    length = 0.15 * b + rng.normal(0, 0.45, n_items)
    frame = {
        "a": np.exp(rng.normal(0.3, 0.3, n_items)),
        "b": b,
        "le_a": np.exp(rng.normal(0.6, 0.2, n_items)),
        "le_b": threshold + 0.25 * b + 0.4 * length + rng.normal(0, 0.15, n_items),
        "time_beta": np.log(30) + length,
        "time_sigma": rng.uniform(0.35, 0.5, n_items),
        "speed_sd": 0.25,
        "guess_beta": np.log(3.5),
        "guess_sigma": 0.55,
        "guess_accuracy": 0.25,
        "corr_ability_le": 0.45,
        "corr_ability_speed": -0.2,
        "corr_le_speed": 0.0,
    }
    return pd.DataFrame(frame | columns)


IDLING = {"idle_share": 0.3, "idle_beta": np.log(200), "idle_sigma": 0.4, "idle_accuracy": 0.3}


def covariance(frame):
    r1, r2, r3, sd = frame[["corr_ability_le", "corr_ability_speed", "corr_le_speed", "speed_sd"]].iloc[0]
    return np.array([[1, r1, r2 * sd], [r1, 1, r3 * sd], [r2 * sd, r3 * sd, sd**2]])


def curve(item, theta):
    low, high = item.get("c", 0), item.get("upper", 1)
    return low + (high - low) * expit(item["a"] * (theta - item["b"]))


def draw(frame, n, seed, traits=None, noise=None):
    """Traits (n x 3), responses, seconds, and classes (0 engaged, 1 guess, 2 idle)."""
    rng = np.random.default_rng([seed, 1])
    item, shape = {name: frame[name].to_numpy() for name in frame}, (n, len(frame))
    if traits is None:
        traits = rng.multivariate_normal(np.zeros(3), covariance(frame), n)
    theta, le, speed = traits.T[:, :, None]
    lapsed = rng.random(shape) > expit(item["le_a"] * (le - item["le_b"]))
    classes = lapsed * (1 + (rng.random(shape) < item.get("idle_share", 0)))
    z = rng.normal(size=shape) if noise is None else noise(rng, shape)
    chance, log_time = curve(item, theta), item["time_beta"] - speed + item["time_sigma"] * z
    for code, kind in [(1, "guess"), (2, "idle")]:
        if f"{kind}_beta" in item:
            own = rng.normal(item[f"{kind}_beta"], item[f"{kind}_sigma"], shape)
            chance = np.where(classes == code, item[f"{kind}_accuracy"], chance)
            log_time = np.where(classes == code, own, log_time)
    return traits, (rng.random(shape) < chance).astype(np.int8), np.exp(log_time), classes


def dense_posterior(frame, responses, seconds):
    """One person's trait means and SDs, and each response's chance of being disengaged."""
    sd = frame.speed_sd.iloc[0]
    axes = np.ix_(np.linspace(-5, 5, 41), np.linspace(-5, 5, 41), sd * np.linspace(-5, 5, 41))
    theta, le, speed = axes
    weights = multivariate_normal(cov=covariance(frame)).pdf(np.stack(np.broadcast_arrays(*axes), axis=-1))
    shares = []
    for item, y, t in zip(frame.to_dict("records"), responses, seconds, strict=True):

        def likelihood(p, time_density, y=y, t=t):
            return {1: p, 0: 1 - p, -1: 1}[y] * (1 if np.isnan(t) else time_density)

        x, idle = np.log(t), item.get("idle_share", 0)
        work = likelihood(curve(item, theta), norm.pdf(x, item["time_beta"] - speed, item["time_sigma"]))
        lapse = sum(
            share * likelihood(item[f"{k}_accuracy"], norm.pdf(x, item[f"{k}_beta"], item[f"{k}_sigma"]))
            for k, share in [("guess", 1 - idle), ("idle", idle)]
            if share
        )
        engaged = expit(item["le_a"] * (le - item["le_b"]))
        total = engaged * work + (1 - engaged) * lapse
        shares.append((1 - engaged) * lapse / total)
        weights = weights * total / (weights * total).sum()
    means = np.array([(weights * axis).sum() for axis in axes])
    sds = np.sqrt([(weights * (axis - mean) ** 2).sum() for axis, mean in zip(axes, means, strict=True)])
    return means, sds, np.array([(weights * share).sum() for share in shares])
