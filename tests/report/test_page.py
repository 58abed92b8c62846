import re

import numpy as np
import pandas as pd
import pytest

import engagecat as ec
from engagecat import report, simulate

MARKUP = "<img src=x><b>bold</b>&amp;"


def test_the_page_in_a_browser(page, tmp_path, study):
    path, requests, errors = tmp_path / "report.html", [], []
    report.write_html(study, path, warnings=["A doubtful item."])
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not errors
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 300)") == [True] * 7
    assert "synthetic" in page.title()
    assert "A doubtful item." in page.locator("#bank").inner_text()

    persons = study["Effort-guided", 8].persons
    row = page.locator("#results tr", has_text="Effort-guided").nth(1).locator("td").all_inner_texts()
    assert row[4] == f"{np.sqrt(((persons.theta - persons.truth) ** 2).mean()):.3f}"
    assert set(page.locator("th", has_text="ranked").all_text_contents()) == {
        "Engagement-ranked MFI (oracle)"
    }

    page.get_by_text("Every criterion").click()
    cell = page.locator("#paired-differences tr", has_text="Effort-guided").nth(1).locator("td").nth(4)
    expected = study.differences().loc["Effort-guided", 8, "rmse"][["difference", "low", "high"]]
    shown = re.findall(r"[+-][\d.]+", cell.inner_text().replace("\N{MINUS SIGN}", "-"))
    assert shown == [f"{value:+.3f}" for value in expected]
    for width in 1280, 400:
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_users_text_stays_text(page, data):
    responses, times = (table.rename(columns={0: MARKUP}) for table in (data.responses, data.times))
    odd = ec.ResponseData(responses.assign(**{MARKUP: 1}), times, name=MARKUP)
    with pytest.warns(ec.irt.CalibrationWarning) as caught:
        design = ec.Design(ec.calibrate(odd), max_items=3, start_items=[MARKUP])
    page.set_content(report.to_html(simulate.compare({MARKUP: design, "b": design}, odd), warnings=caught))
    assert page.locator("img[src=x], b:text('bold')").count() == 0
    for part in "h1", "#results", "#paired-differences", "#data", "#bank", "#design":
        assert MARKUP in page.locator(part).text_content()


def test_a_result_without_times(data):
    plain = ec.ResponseData(data.responses)
    text = report.to_html(simulate.run(ec.Design(ec.calibrate(plain), max_items=15), plain, rng=123))
    assert "flatters" in text
    assert "little to choose from" in text
    assert "<dd>123</dd>" in text
    assert not re.search("Paired differences|Disengaged|Seconds|>nan<", text)


def test_a_population_gives_the_same_page_every_time(study):
    design = ec.Design(study.bank, max_items=4)
    first, second = (
        report.to_html(simulate.run(design, simulate.synthetic_population(40, 16), rng=1)) for _ in "12"
    )
    assert first == second
    assert "no data to check" in first
    assert "most flagged responses" in first


def test_every_table_names_its_data_and_marks_the_oracle(study):
    for table in report.tables(study).values():
        assert set(table["data"]) == {"synthetic"}
        assert table["oracle"].tolist() == ["ranked" in name for name in table.index.get_level_values(0)]


def test_a_folder_names_what_an_earlier_run_left(tmp_path, study):
    (tmp_path / "differences.csv").write_text("earlier")
    with pytest.warns(UserWarning, match="'differences.csv' in .* did not come from this run"):
        written = report.write_folder(study["MFI", 4], tmp_path, progress=False)
    assert set(tmp_path.iterdir()) == {*written, tmp_path / "differences.csv"}
    assert {path.name for path in written} <= set(report.folder.FILES)
    pd.testing.assert_frame_equal(ec.read_bank(tmp_path / "bank.csv").to_frame(), study.bank.to_frame())
