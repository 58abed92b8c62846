import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.S | re.M)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(text(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "example"}
    for example in EXAMPLE.finditer(text(page)):
        # Blank lines first, so that a traceback gives the line in the page.
        code = "\n" * text(page).count("\n", 0, example.start(1)) + example[1]
        exec(compile(code, str(page), "exec"), namespace)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", EXAMPLE.sub("", text(page))):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", text(target), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, (page.name, path, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text(PAGES[0])] == []


@pytest.mark.parametrize(
    "name", ["", ".irt", ".engagement", ".selection", ".simulate", ".forms", ".report", ".pins"]
)
def test_the_reference_lists_every_public_name(name):
    module, reference = importlib.import_module(f"engagecat{name}"), text(ROOT / "docs" / "api.md")
    assert [each for each in module.__all__ if not re.search(rf"`[\w.]*\b{each}\b", reference)] == []
