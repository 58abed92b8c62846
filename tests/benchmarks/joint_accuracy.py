"""The figures of docs/choosing.md and docs/joint.md: python tests/benchmarks/joint_accuracy.py [PART ...]

Each design is calibrated on 3,000 simulated people and given to 5,000 others. A ratio is a mean squared error
against known truth, over that of the best published rule at 20 items on the same people, averaged over seeds.
The part "real" needs ENGAGECAT_DATA.
"""

import argparse
import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import engagecat as ec
from engagecat import engagement, selection, simulate
from engagecat.irt import CalibrationWarning

# Seeds 0 to 9 were used in development, and these never.
SEEDS = (4101, 4102, 4103, 4104, 4105)
TRAINED, TESTED, LENGTH = 3_000, 5_000, 20
PUBLISHED = {**simulate.METHODS, "Effort-guided, interim": selection.effort_guided(interim=True)}
REAL_LENGTHS = {"credential_form1": 20, "spatial_rotation": 15, "piaac_literacy": 6, "mars_calibration": 5}
WRONG = {
    "gamma times": {"times": "gamma"},
    "Weibull times": {"times": "weibull"},
    "log-logistic times": {"times": "loglogistic"},
    "whole seconds": {"whole_seconds": True},
    "giving up": {"behaviour": "giving_up"},
    "switching": {"behaviour": "switching"},
    "discouraged": {"behaviour": "discouraged"},
    "engagement unrelated to ability": {"corr_ability_le": 0.0},
}


class Trial:
    """One population, calibrated both ways, and other people of its kind to test."""

    def __init__(self, name, seed, **options):
        self.seed, self.trained = seed, simulate.scenario(name, TRAINED, rng=seed, **options)
        self.history, self.people = self.trained.sample(rng=seed), self.trained.others(TESTED)
        self.ordinary, self.joint = ec.calibrate(self.history), ec.calibrate(self.history, model="joint")

    def run(self, bank, rule, people=None, **settings):
        design = ec.Design(bank, rule, **{"max_items": LENGTH, "stop_se": None} | settings)
        return simulate.run(design, people or self.people, rng=self.seed).persons

    def recommended(self, people=None, **settings):
        return self.run(self.joint, selection.expected_information(), people, **settings)

    def in_time(self, bank, rule, seconds, **settings):
        """A test ends after the item that passes its limit, so the limit is lowered by that overrun."""
        overrun = self.run(bank, rule, max_items=None, max_seconds=seconds).seconds.mean() - seconds
        return self.run(bank, rule, max_items=None, max_seconds=seconds - overrun, **settings)

    def published(self, people=None):
        rules = {name: rule for name, rule in PUBLISHED.items() if not (rule.oracle and self.people.reacts)}
        return {name: self.run(self.ordinary, rule, people) for name, rule in rules.items()}


trial = cache(Trial)


def squared_error(persons):
    return (persons.theta - persons.truth) ** 2


def judged(published, others, disengaged=None):
    """A row a design. Disengaged people guess on over 30% of the bank."""
    runs = published | others
    if disengaged is None:
        disengaged = published["MFI"].guess_share > 0.3
    table = pd.DataFrame(index=list(runs))
    for group, rows in {"all": slice(None), "disengaged": disengaged}.items():
        errors = pd.DataFrame({name: squared_error(persons) for name, persons in runs.items()})[rows]
        widths = pd.DataFrame({name: (1.96 * persons.se) ** 2 for name, persons in runs.items()})[rows]
        table[f"rmse {group}"] = errors.mean() ** 0.5
        table[f"ratio {group}"] = errors.mean() / errors[list(published)].mean().min()
        table[f"cover {group}"] = (errors <= widths).mean()
    return table.join(
        pd.DataFrame({name: run[["n_items", "seconds"]].mean() for name, run in runs.items()}).T
    )


def show(title, tables, spread=None):
    """The mean over seeds, and the range of one column."""
    groups = pd.concat(tables).groupby(level=0, sort=False)
    table = groups.mean().dropna(axis=1, how="all")
    if spread:
        table = table.join(groups[spread].agg(["min", "max"]))
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def designs(seeds):
    per_second = selection.expected_information(per_second=True)
    for name in ("heavy", "light", "none"):
        tables = []
        for t in (trial(name, seed) for seed in seeds):
            published = t.published()
            seconds = published["MFI"].seconds.mean()
            mixture = ec.calibrate(t.history, thresholds="mixture")
            others = {
                "Effort-guided, interim, mixture thresholds": t.run(mixture, selection.effort_guided(True)),
                "Information per second, MFI's time": t.in_time(
                    t.ordinary, selection.information_per_second(), seconds
                ),
                "Joint": t.recommended(),
                "Joint, unborrowed": t.recommended(final="unborrowed"),
                "Joint, guesses use no slot": t.recommended(max_shown=2 * LENGTH),
                "Joint per second, MFI's time": t.in_time(t.joint, per_second, seconds),
            }
            tables.append(judged(published, others))
        show(f"Scenario {name}", tables, "ratio all")


def criteria(seeds):
    """Whether a better choice of items, or a better calibration, could gain more."""
    rules = {
        "Expected information": selection.expected_information(),
        "MFI": selection.mfi(),
        "Posterior-weighted x P(engaged)": selection.weighted(
            selection.posterior_weighted(), engagement=True
        ),
        "Variance reduction x P(engaged)": selection.weighted(
            selection.min_expected_variance(), engagement=True
        ),
    }
    tables = []
    for t in (trial("heavy", seed) for seed in seeds):
        runs = {f"Joint, {name}": t.run(t.joint, rule) for name, rule in rules.items()}
        runs["Joint, true parameters"] = t.run(t.people.bank, selection.expected_information())
        engaged = trial("none", t.seed).people
        runs["Nobody guessing, true parameters"] = t.run(
            engaged.bank, selection.expected_information(), engaged
        )
        tables.append(judged(t.published(), runs).loc[list(runs)])
    show("Selection criteria, scenario heavy", tables)


def wrong_models(seeds):
    tables = []
    for seed in seeds:
        cases = {name: (Trial("heavy", seed, **options), None) for name, options in WRONG.items()}
        unrelated = cases["engagement unrelated to ability"][0].people
        cases["unrelated, but calibrated where related"] = trial("heavy", seed), unrelated
        cases["heavy, but calibrated on none"] = trial("none", seed), trial("heavy", seed).people
        cases["none, but calibrated on heavy"] = trial("heavy", seed), trial("none", seed).people
        cases["none, Weibull times"] = Trial("none", seed, times="weibull"), None
        for name, (t, people) in cases.items():
            row = judged(t.published(people), {name: t.recommended(people)}).loc[[name]]
            tables.append(row.drop(columns=["n_items", "seconds"]))
    show("The joint design at 20 items under a wrong model", tables, "ratio all")


def scores(t, people):
    """Each design's error, a row a person."""
    per_second = selection.expected_information(per_second=True)
    runs = {
        "Joint": t.recommended(people),
        "Joint, unborrowed": t.recommended(people, final="unborrowed"),
        "Joint per second, 10 minutes, unborrowed": t.run(
            t.joint, per_second, people, max_items=60, max_seconds=600, final="unborrowed"
        ),
        "MFI": t.run(t.ordinary, selection.mfi(), people),
        "Effort-guided": t.run(t.ordinary, selection.effort_guided(), people),
    }
    return pd.DataFrame({name: run.theta - run.truth for name, run in runs.items()})


def fairness(seeds):
    slopes, paces = [], {0.0: [], 1.5: []}
    for t in (trial("heavy", seed) for seed in seeds):
        traits, errors, found = t.people.traits, scores(t, t.people), {}
        design = np.column_stack([np.ones(TESTED), traits.theta, traits["le"], traits.speed / 0.25])
        for group, rows in {"all": slice(None), "honest": (traits.guess_share < 0.05).to_numpy()}.items():
            fitted = np.linalg.lstsq(design[rows], errors[rows])[0]
            found[f"engagement, {group}"], found[f"speed, {group}"] = fitted[2:]
        slopes.append(pd.DataFrame(found, errors.columns))

        # The same students, who never guess, with the same luck, at several multiples of the usual time.
        bank = trial("none", t.seed).people.bank.assign(corr_ability_speed=0.0, speed_sd=1e-3)
        for theta, tables in paces.items():
            bias = {}
            for pace in (1, 1 / 3, 1 / 2, 2, 3):
                paced = bank.assign(time_beta=bank.column("time_beta") + np.log(pace))
                bias[f"x {pace:.2f}"] = scores(
                    t, simulate.Population(paced, theta=[theta] * 1_000, rng=0)
                ).mean()
            table = pd.DataFrame(bias)
            tables.append(table.iloc[:, 1:].sub(table.iloc[:, 0], axis=0))
    show("Bias for each SD of a trait, the other two fixed; the honest guess on under 5% of the bank", slopes)
    for theta, tables in paces.items():
        show(f"Change in the mean score of an honest student of ability {theta}, by time taken", tables)


def recovery(seeds):
    for name in ("heavy", "light"):
        tables = []
        for t in (trial(name, seed) for seed in seeds):
            true = t.people.bank.to_frame().drop(columns=["rapid", "idle"])
            error = t.joint.to_frame()[true.columns] - true
            tables.append(
                pd.DataFrame({"true": true.mean(), "bias": error.mean(), "rmse": error.pow(2).mean() ** 0.5})
            )
        show(f"Recovery, scenario {name}", tables)
    found = [engagement.joint.fit(trial("none", seed).history).lapses.kept.any() for seed in seeds]
    print(f"\nScenario none: a kind of lapse is kept in {sum(found)} of {len(found)} calibrations")


def real(seeds):
    if not (folder := os.environ.get("ENGAGECAT_DATA")):
        print("\nENGAGECAT_DATA is not set, so the real data sets are skipped")
        return
    for name, length in REAL_LENGTHS.items():
        data = ec.read_data(Path(folder, name, "responses.csv"), times=Path(folder, name, "times.csv"))
        show(
            f"{name}, {length} items, against a held-out half of the bank",
            [held_out(data, length, s) for s in seeds],
        )
        fit = engagement.joint.fit(data)
        guesses = engagement.joint.score(data, ec.ItemBank.from_frame(fit.to_frame())).p_guess > 0.5
        rapid = engagement.ranks(data.times, engagement.thresholds(data.times)) == 1
        flags = {"NT10 rapid": rapid, "Joint guess": guesses, "Joint guess, not NT10": guesses & ~rapid}
        for label, flagged in flags.items():
            found = data.responses[flagged].stack().dropna()
            print(f"{label}: {len(found) / data.responses.count().sum():.2%}, {found.mean():.3f} right")
        print(fit.lapses.round(3).to_string())


def held_out(data, length, seed):
    """Each reference favours the designs that score as it does, so both are given."""
    split = simulate.hold_out(data, "both", rng=seed)
    whole = ec.calibrate(split.training, model="joint")
    held = data.select(persons=split.data.persons, items=data.items.difference(split.bank.items))
    designs = {
        name: ec.Design(split.bank, rule, max_items=length, stop_se=None) for name, rule in PUBLISHED.items()
    }
    joint = ec.Design(
        whole.select(split.bank.items), selection.expected_information(), max_items=length, stop_se=None
    )
    designs |= {"Joint": joint, "Joint, unborrowed": joint.replace(final="unborrowed")}
    runs = {
        name: simulate.run(design, split.data, split.truth, rng=seed).persons
        for name, design in designs.items()
    }
    theta = pd.DataFrame({name: run.theta for name, run in runs.items()})
    references = {
        "NT10": runs["MFI"].truth,
        "joint": engagement.joint.score(held, whole).persons.unborrowed_theta,
    }
    table = {
        f"rmse {name}": theta.sub(truth, axis=0).pow(2).mean() ** 0.5 for name, truth in references.items()
    }
    return pd.DataFrame(table | {f"r {name}": theta.corrwith(truth) for name, truth in references.items()})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (designs, criteria, wrong_models, fairness, recovery, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    chosen = parser.parse_args()
    # Mixture thresholds are undefined for many items, and the real sets have a few doubtful ones.
    warnings.simplefilter("ignore", CalibrationWarning)
    for part in [parts[name] for name in chosen.parts or parts]:
        part(chosen.seeds)
