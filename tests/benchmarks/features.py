"""Every public feature on small, usual and ten-times inputs: time, peak memory, and any peer's time."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import peers
from long_csv import pivoted
from timing import AREAS, duration, peak_mb, population, rng, row, seconds, table, times

import engagecat as ec
from engagecat import engagement, forms, irt, report, selection, simulate

SIZES = (500, 60), (21_811, 120), (218_110, 120)
CONTENT = {"area": dict.fromkeys(AREAS, (5, 12))}
RULES = (
    selection.mfi(),
    selection.posterior_weighted(),
    selection.likelihood_weighted(),
    selection.min_expected_variance(),
    selection.kullback_leibler(),
    selection.kullback_leibler(1, over="interval"),
    selection.kullback_leibler(over="posterior"),
    selection.nearest_difficulty(),
    selection.a_stratified(),
    selection.random(),
    selection.fixed_order(),
    selection.engagement_ranked(),
    selection.mfi_le(),
    selection.effort_guided(),
    selection.expected_information(),
    selection.gmit(),
)
CONTROLS = {
    "interim MAP": {"estimator": "map"},
    "interim ML": {"estimator": "ml"},
    "interim WLE": {"estimator": "wle"},
    "final WLE": {"final": "wle"},
    "time limit": {"max_seconds": 600},
    "SPRT": {"classify": ec.SPRT(0)},
    "least information": {"min_information": 0.2},
    "flagged use no slot": {"max_shown": 40},
    "randomesque": {"randomesque": 5},
    "progressive": {"progressive": True},
    "max_exposure, with its fit": {"max_exposure": 0.5},
    "content bounds": {"content": CONTENT},
    "shadow test": {"content": CONTENT, "shadow": True},
}


def cases(n_persons, n_items, folder):
    """The name of each feature, its work, and the peer's work where it has the same."""
    people = population(n_persons, n_items)
    data = people.sample(rng=rng)
    bank = ec.calibrate(data).assign(area=AREAS * (n_items // 3))
    responses, long = data.responses, folder / "long.csv"

    data.to_long().round(2).set_axis(["id", "item", "resp", "rt"], axis=1).to_csv(long, index=False)
    responses.astype(int).to_csv(folder / "responses.csv")
    data.times.round(2).to_csv(folder / "times.csv")
    yield "Read a long CSV (peer: `read_csv`, `pivot`)", partial(ec.read_data, long), partial(pivoted, long)
    yield "Read a wide pair", partial(ec.read_data, folder / "responses.csv", times=folder / "times.csv")
    yield "Data check", partial(ec.check_data, data)
    for name, method in engagement.thresholding.METHODS.items():
        yield f"Thresholds, {name}", partial(method, data)
    for model in ("1pl", "2pl", "3pl"):
        yield f"`irt.fit`, {model}", partial(irt.fit, responses, model=model), peers.fit(data, model.upper())
    for model in ("rasch", "2pl", "joint"):
        yield f"`calibrate`, {model}", partial(ec.calibrate, data, model=model)
    for method in ("eap", "map", "ml", "wle"):
        ours = partial(getattr(irt, method), responses, bank.a, bank.b)
        yield f"`irt.{method}`", ours, peers.scores(bank, data, method.upper())

    def run(design, source=data):
        return lambda: simulate.run(design, source).summary()

    for rule in RULES:
        yield f"Rule: {rule.name}", run(ec.Design(bank, rule))
    for name, options in CONTROLS.items():
        yield f"Control: {name}", run(ec.Design(bank, **options))
    yield "MFI on simulated examinees", run(ec.Design(bank), people)
    yield "Joint CAT", run(ec.Design(people.bank, selection.expected_information()))
    result = simulate.run(ec.Design(bank), data)
    yield "`Result.log`", lambda: result.log
    yield "Study", lambda: simulate.study(data, progress=False).table
    yield "Report of that study", partial(report.to_html, simulate.study(data, progress=False))
    yield "`Predictor`, and one form", lambda: forms.Predictor(data).predict(range(35)).summary()


def by_people():
    cells = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, ours, *theirs in cases(*size, Path(folder)):
                taken, *peer = seconds(ours, *(theirs if size != SIZES[-1] else []), rounds=3, budget=1.5)
                beside = f" ({times(peer[0] / taken)})" if peer else ""
                memory = f", {peak_mb(ours):,.0f} MB" if size != SIZES[0] else ""
                cells.setdefault(name, []).append(duration(taken) + beside + memory)
    table("Every feature, by people x items", "Work", *(f"{n:,} x {n_items}" for n, n_items in SIZES))
    for name, found in cells.items():
        row(name, *found)


def live(design):
    test = ec.LiveTest(design)

    def step():
        test.answer(test.n_items % 2, 25.0)

    return step


def ticking(predictor, form, folder):
    """Add an item in the builder, or take it out again."""
    parts = [forms.Builder(predictor, form, folder=folder).widget]
    for part in parts:
        parts += getattr(part, "children", ())
    box = next(part for part in parts if type(part).__name__ == "Checkbox")
    return lambda: setattr(box, "value", not box.value)


def by_items():
    cells = {}
    sizes = 170, 1_000, 2_000
    for n_items in sizes:
        people = population(1_000, n_items)
        history = people.sample(min(n_items, 200), rng=rng)
        joint = people.bank.assign(area=(AREAS * n_items)[:n_items])
        bank = ec.ItemBank(joint.to_frame().filter(regex="^(?!guess|corr)"))
        fixed = {"stop_se": None, "max_items": 30}
        predictor, length = forms.Predictor(history), 35 if n_items < 2_000 else 60
        hidden = predictor.predict(rng.choice(n_items, length, replace=False))
        goals = {"score_mean": hidden.score.mean(), "score_sd": hidden.score.std()}
        goals |= {"time_mean": hidden.time.mean(), "time_sd": hidden.time.std()}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "bank.csv")
            works = {
                "Live step, MFI": live(ec.Design(bank, **fixed)),
                "Live step, MFI-LE with content bounds": live(
                    ec.Design(bank, selection.mfi_le(), content=CONTENT, **fixed)
                ),
                "Live step, joint": live(ec.Design(joint, selection.expected_information(), **fixed)),
                "Live step, shadow test with a time limit": live(
                    ec.Design(bank, totals={"seconds": (None, 800)}, **fixed)
                ),
                "Write and read a bank": lambda p=path, b=joint: (ec.write_bank(b, p), ec.read_bank(p)),
                "Predict a form": lambda p=predictor, h=hidden: p.predict(h.items).summary(),
                "Tick an item in the builder": ticking(predictor, hidden.items, folder),
                "Assemble to four goals: 35, 35 and 60 items": partial(
                    forms.assemble, predictor, length, **goals
                ),
            }
            for name, work in works.items():
                cells.setdefault(name, []).append(duration(*seconds(work, rounds=25, budget=1.5)))
    table("By the size of the bank", "Work", *(f"{n_items:,} items" for n_items in sizes))
    for name, found in cells.items():
        row(name, *found)


def single():
    table("Single jobs", "Work", "Time")
    people = population(5_000, 300)
    data = people.sample(rng=rng)
    bank = ec.calibrate(data).assign(area=AREAS * 100)
    design = ec.Design(
        bank, lambda state: state.information * state.p_engaged, max_exposure=0.25, content=CONTENT
    )
    history = population(200, 70).sample(rng=rng)

    def python(*arguments):
        return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)

    works = {
        "Own rule, `max_exposure=0.25` and content bounds, 5,000 x 300, with the fit": partial(
            simulate.run, design, data
        ),
        "`forms.evaluate`: 1,000 splits, all models, 70 items, 200 people": partial(forms.evaluate, history),
        "`simulate.experiment`: 20 cells of 5,000 x 300": partial(
            simulate.experiment, {"MFI": ec.Design(bank)}, {"light": people}, 20, progress=False
        ),
        "`import pandas`, for scale": python("-c", "import pandas"),
        "`import engagecat`": python("-c", "import engagecat"),
        "`engagecat --help`": python("-m", "engagecat", "--help"),
        "`engagecat study`": python("-m", "engagecat", "study"),
    }
    for name, work in works.items():
        row(name, duration(*seconds(work)))
