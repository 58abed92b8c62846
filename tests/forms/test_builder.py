"""The builder's behaviour, driven through its widgets without a browser."""

import re
import sys

import pytest
from forms.histories import known_bank

import engagecat as ec
from engagecat import forms
from engagecat.blueprint import Blueprint
from engagecat.forms.builder.drawing import clock
from engagecat.simulate.scenarios import scenario

pytest.importorskip("ipywidgets")

PREDICTOR = forms.Predictor(
    known_bank(
        60, area=["algebra", "geometry", "number"] * 20, text=[f"What is {n} squared?" for n in range(60)]
    )
)


class Screen:
    def __init__(self, folder, form=(), predictor=PREDICTOR, **options):
        self.builder = forms.Builder(predictor, form, folder=folder, **options)

    def all(self, kind=None, root=None):
        root = root or self.builder.widget
        if root.layout.visibility != "hidden" and root.layout.display != "none":
            if kind is None or kind in root._dom_classes:
                yield root
            for child in getattr(root, "children", ()):
                yield from self.all(kind, child)

    def one(self, kind):
        return next(self.all(kind))

    def named(self, label, root=None):
        return next(
            each
            for each in self.all(None, root)
            if label in (getattr(each, "description", ""), getattr(each, "placeholder", ""))
        )

    def rows(self, panel):
        return {row.children[1].description: row for row in self.all("ec-row", self.one(panel))}

    def tick(self, *items):
        for item in items:
            box = self.rows("ec-bank")[item].children[0]
            box.value = not box.value

    def type(self, **fields):
        for label, value in fields.items():
            self.named(label.replace("_", " ")).value = value

    def text(self, kind):
        return re.sub("<[^>]*>", "", self.one(kind).value)

    @property
    def items(self):
        return list(self.builder.form)


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path)


def test_the_screen_shows_the_predictors_own_figures(screen):
    screen.tick("Q004", "Q002", "Q007")
    screen.type(Cut_score="2", Time_limit="2:30")
    expected = PREDICTOR.predict(["Q004", "Q002", "Q007"])
    assert f"Mean {expected.score.mean():.2f}SD {expected.score.std():.2f}" in screen.text("ec-score")
    assert f"Pass at 2 {expected.pass_rate(2):.1%}" in screen.text("ec-score")
    assert f"Mean {clock(expected.time.mean())}SD {clock(expected.time.std())}" in screen.text("ec-time")
    assert f"Over 2:30 {expected.chance_over(150):.1%}" in screen.text("ec-time")


def test_searching_sorting_and_paging_change_no_form(screen):
    screen.tick("Q002")
    screen.named("Next", screen.one("ec-bank")).click()
    assert next(iter(screen.rows("ec-bank"))) == "Q011"
    screen.named("Search ids, text and attributes").value = "GEOMETRY is 1"
    assert {"Q002", "Q011"} <= set(screen.rows("ec-bank")) and "Q001" not in screen.rows("ec-bank")
    assert [item for item, row in screen.rows("ec-bank").items() if row.children[0].value] == ["Q002"]
    screen.named("Search ids, text and attributes").value = ""
    next(screen.all("ec-narrow", screen.one("ec-bank"))).value = "Hardest first"
    assert list(screen.rows("ec-bank")) == list(PREDICTOR.item_table.p_correct.nsmallest(10).index)
    assert screen.items == ["Q002"]


def test_a_moved_item_stays_in_view_and_everything_can_be_undone(tmp_path):
    start = list(PREDICTOR.items[:11])
    screen = Screen(tmp_path, forms.Form(start))
    screen.named("↑", screen.rows("ec-form")["Q001"]).click()
    screen.named("↓", screen.rows("ec-form")["Q010"]).click()
    assert screen.items == [*start[:9], "Q011", "Q010"] and list(screen.rows("ec-form")) == ["Q010"]
    screen.named("Delete", screen.rows("ec-form")["Q010"]).click()
    assert len(screen.rows("ec-form")) == 10
    screen.named("Clear").click()
    assert screen.builder.prediction is None
    for _ in range(3):
        screen.named("Undo").click()
    assert screen.items == start and screen.named("Undo").disabled


def test_completing_keeps_the_chosen_items_and_the_blueprint(tmp_path):
    screen = Screen(tmp_path, blueprint=Blueprint({"area": {"algebra": 2}}, include=["Q005"]))
    screen.tick("Q005", "Q003")
    screen.type(Items="15", Score_mean="9", Time_mean="10:00")
    screen.named("Complete the form").click()
    prediction = screen.builder.prediction
    assert screen.items[:2] == ["Q005", "Q003"] and len(screen.items) == 15
    assert (prediction.score.mean(), prediction.time.mean()) == pytest.approx((9, 600), rel=0.01)
    assert (PREDICTOR.bank.to_frame().area[screen.items] == "algebra").sum() == 2
    assert "Every goal is met" in screen.text("ec-status")
    screen.type(Items="16", Score_mean="15")
    screen.named("Complete the form").click()
    assert "Missed: score mean by -" in screen.text("ec-status")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "Set Items"),
        ({"Items": "2.5"}, "Items must be a count"),
        ({"Items": "999"}, "60"),
        ({"Items": "5", "Time_mean": "soon"}, "Time mean must be seconds or m:ss"),
        ({"Items": "5", "Score_SD": "nan"}, "Score SD must be a positive number"),
    ],
)
def test_bad_goals_are_explained_and_change_nothing(screen, fields, message):
    screen.type(**fields)
    screen.tick("Q001")
    screen.named("Complete the form").click()
    assert message in screen.text("ec-status") and screen.items == ["Q001"]
    assert "Mean" in screen.text("ec-score")


def test_saving_replaces_another_form_only_when_asked(tmp_path):
    first, second, path = Screen(tmp_path), Screen(tmp_path), tmp_path / "A1.form.json"
    for screen, item in [(first, "Q001"), (first, "Q002"), (second, "Q003")]:
        screen.tick(item)
        screen.type(Test_id="A1")
        screen.named("Save").click()
    assert "Not saved" in second.text("ec-status") and forms.read_form(path).items == ("Q001", "Q002")
    second.named("Replace it").click()
    first.named("Save").click()
    assert "Not saved" in first.text("ec-status") and forms.read_form(path).items == ("Q003",)


def test_a_form_reopens_and_a_new_id_makes_a_new_file(tmp_path):
    forms.Form(["Q003", "Q001"], "Old", "A1").save(tmp_path / "by hand.json")
    screen = Screen(tmp_path)
    screen.named("Open").click()
    assert (screen.named("Test name").value, screen.items) == ("Old", ["Q003", "Q001"])
    screen.tick("Q002")
    screen.named("Save").click()
    screen.type(Test_id="../A/2")
    screen.tick("Q004")
    screen.named("Save").click()
    assert {len(form): form.id for form in map(forms.read_form, tmp_path.iterdir())} == {3: "A1", 4: "../A/2"}


def test_a_form_from_another_bank_is_not_opened(tmp_path):
    forms.Form(["Q001", "Z9"], id="B").save(tmp_path / "B.json")
    screen = Screen(tmp_path, ["Q005"])
    screen.named("Open").click()
    assert "Z9" in screen.text("ec-status") and screen.items == ["Q005"]


def test_a_joint_bank_shows_full_effort_and_a_bare_one_no_time(tmp_path):
    joint = Screen(tmp_path, range(10), forms.Predictor(scenario("heavy", 1, 20, rng=0).bank))
    assert f"full effort: mean {joint.builder.prediction.full_effort.score.mean():.2f}" in joint.text(
        "ec-score"
    )
    bare = Screen(tmp_path, ["Q001"], forms.Predictor(ec.ItemBank(PREDICTOR.bank.to_frame()[["a", "b"]])))
    bare.named("Q001").click()
    assert "no known time" in bare.text("ec-time") and "no text" in bare.text("ec-reading")


def test_without_ipywidgets_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r"\[widget\]"):
        forms.Builder(PREDICTOR)
