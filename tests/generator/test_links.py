"""Every page is listed in the README, and every link leads somewhere."""

import re

import pytest

from support.paths import ROOT

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT) for page in PAGES if page != README]
    assert [path for path in paths if f"]({path}" not in prose(README)] == []


def test_the_sources_name_only_pages_that_exist():
    folders = "bench", "codegen", "csrc", "python/qops", "runtime", "templates"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    files += [ROOT / "Makefile", ROOT / "native_functions.yaml"]
    named = {
        path
        for file in files
        if file.suffix in ("", ".py", ".h", ".cpp", ".cu", ".j2", ".yaml")
        and file.is_file()
        for path in re.findall(r"docs/[a-z-]+\.md(?!\.j2)", file.read_text())
    }
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
