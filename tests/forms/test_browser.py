"""The builder in a real browser."""

from forms.histories import known_bank
from forms.serving import served

from engagecat import forms

MARKUP = (
    r'<b id="bold">Bold</b> <img src="none.png" onerror="window.ran = 1"> costs $5, not $6: \(x^2\) &amp;'
)
ODD_ID = "<i>$x$</i>"
CELL = """
import pandas as pd
import engagecat as ec
from engagecat import forms

forms.Builder(forms.Predictor(ec.ItemBank(pd.read_csv("bank.csv", index_col=0))))
"""


def test_an_author_builds_and_saves_a_form(page, tmp_path):
    from playwright.sync_api import expect

    bank = known_bank(30, text=MARKUP, option_a=MARKUP, **{"<u>area</u>": "$y$"})
    bank.to_frame().rename({"Q006": ODD_ID}).to_csv(tmp_path / "bank.csv")
    predictor = forms.Predictor(bank)

    def row(panel, item):
        return page.locator(f".ec-{panel} .ec-row:visible").filter(has=page.get_by_role("button", name=item))

    def expect_form(*items):
        expect(page.locator(".ec-form .ec-id:visible")).to_have_text(list(items))
        predicted = predictor.predict([item.replace(ODD_ID, "Q006") for item in items])
        expect(page.locator(".ec-score .ec-figures")).to_contain_text(f"Mean {predicted.score.mean():.2f}")
        minutes, seconds = divmod(round(predicted.time.mean()), 60)
        expect(page.locator(".ec-time .ec-figures")).to_contain_text(f"Mean {minutes}:{seconds:02d}")
        expect(page.locator(".ec-score svg rect")).to_have_count(len(items) + 1)

    expect.set_options(timeout=30_000)
    with served(page, CELL, tmp_path):
        ticked = ["Q003", "Q001", ODD_ID, "Q008"]
        for count, item in enumerate(ticked, 1):
            row("bank", item).get_by_role("checkbox").check()
            expect_form(*ticked[:count])
        row("form", ODD_ID).get_by_role("button", name="↑").click()
        expect_form("Q003", ODD_ID, "Q001", "Q008")
        row("form", "Q001").get_by_role("button", name="↓").click()
        expect_form("Q003", ODD_ID, "Q008", "Q001")
        row("form", "Q003").get_by_role("button", name="Delete").click()
        expect_form(ODD_ID, "Q008", "Q001")
        expect(row("bank", "Q003").get_by_role("checkbox")).not_to_be_checked()

        row("form", ODD_ID).get_by_role("button", name=ODD_ID).click()
        expect(page.locator(".ec-stem")).to_have_text(MARKUP)
        expect(page.locator(".ec-option")).to_have_text("a" + MARKUP)
        expect(page.locator(".ec-tag")).to_have_text("<u>area</u>: $y$")

        page.get_by_label("Test name").fill(MARKUP)
        page.get_by_label("Test id").fill("mock 1")
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".ec-status")).to_have_text("Saved mock 1.form.json.")
        assert page.locator("#bold, .ec-builder :is(img, u, mjx-container, .MathJax)").count() == 0
        assert page.evaluate("window.ran") is None

        page.get_by_label("Items", exact=True).fill("8")
        page.get_by_role("button", name="Complete the form").click()
        expect(page.locator(".ec-form .ec-id:visible")).to_have_count(8)
        page.get_by_role("button", name="Open").click()
        expect_form(ODD_ID, "Q008", "Q001")
    assert forms.read_form(tmp_path / "mock 1.form.json") == forms.Form(
        [ODD_ID, "Q008", "Q001"], MARKUP, "mock 1"
    )
