import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from forms.histories import history, known_bank

import engagecat as ec
from engagecat import forms

BANK = known_bank(12)
FORM = forms.Form(["Q009", "Q002", "Q011", "Q001"], "Mock exam", "M-1")


def test_a_form_of_version_1_keeps_opening():
    opened = forms.read_form(Path(__file__).with_name("version1.form.json"))
    assert (opened.name, opened.id, opened.items) == ("Prüfung A", "007", ("Q003", "Q001", "007", 12))


@pytest.mark.parametrize("items", [np.array([3, 1, 2]), pd.Index(["007", "<b>", "é"]), []])
def test_a_form_reopens_as_it_was_saved(tmp_path, items):
    forms.Form(items, 'A "name"', "x").save(tmp_path / "form.json")
    assert forms.read_form(tmp_path / "form.json") == forms.Form(list(items), 'A "name"', "x")


def test_saving_replaces_another_file_only_when_asked(tmp_path):
    path, other = tmp_path / "form.json", forms.Form(["Q001"], "Mock exam", "M-1")
    FORM.save(path)
    FORM.save(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        other.save(path)
    assert forms.read_form(path) == FORM
    other.save(path, overwrite=True)
    assert forms.read_form(path) == other


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade"),
        ({"format": "engagecat live test"}, "not a saved form"),
        ({"items": "Q001"}, "not a list"),
        ({"items": ["Q001", "Q001"]}, "repeat"),
        ({"items": ["Q001", None]}, "has no id"),
        ({"items": [["Q001"]]}, "holds item ids"),
        ({"name": 3}, "must be text"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(FORM.to_json()) | change))
    with pytest.raises(ValueError, match=rf"bad\.json.*{message}"):
        forms.read_form(tmp_path / "bad.json")


def test_a_form_with_an_unknown_item_is_not_delivered():
    with pytest.raises(ValueError, match="'Q999'"):
        forms.Form(["Q001", "Q999"]).design(BANK)


def test_a_saved_form_is_delivered_and_its_logs_become_history(tmp_path):
    FORM.save(tmp_path / "form.json")
    design, people = forms.read_form(tmp_path / "form.json").design(BANK), history(BANK, 25)
    responses, times, logs = people.responses, people.times, []
    for person in people.persons:
        test = ec.LiveTest(design, person=person)
        while not test.finished:
            test.answer(responses.loc[person, test.item], times.loc[person, test.item])
        logs.append(test.log)
        assert tuple(test.log["item"]) == FORM.items
    learnt, direct = (
        forms.Predictor(ec.ResponseData.combine(logs)),
        forms.Predictor(people.select(items=FORM)),
    )
    pd.testing.assert_series_equal(learnt.predict(FORM).summary(), direct.predict(FORM).summary())
