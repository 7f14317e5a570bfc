import re

import pytest

from tests.support import reference

PAGES = [reference.DOCS.parent / "README.md", *sorted(reference.DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_references_are_as_the_code_would_write_them(page):
    written = (reference.DOCS / page).read_text("utf-8")
    assert written == reference.current(page), "run: python -m tests.support.reference"


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        prose = re.sub(r"`[^`\n]+`", "", page.read_text("utf-8"))
        for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.+)", target.read_text("utf-8"))
                slugs = [
                    re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                    for heading in headings
                ]
                assert anchor in slugs, f"{page.name} links to {file}#{anchor}"
