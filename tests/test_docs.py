import pkgutil
import re
from pathlib import Path

from toolwear_ml.settings import settings_table

ROOT = Path(__file__).parents[1]
README, PAGES = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text("utf-8"))


def links_in(page):
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(page))
    return {((page.parent / (file or page.name)).resolve(), anchor) for file, anchor in found}


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_settings_page_has_every_setting_as_it_is():
    assert settings_table() in (ROOT / "docs" / "settings.md").read_text("utf-8")


def test_every_link_leads_to_a_file_and_a_heading_in_it():
    broken = [
        (page.name, file.name, anchor)
        for page in [README, ROOT / "CHANGELOG.md", *PAGES]
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and anchor not in anchors_in(file))
    ]

    assert broken == []


def test_every_page_is_linked_from_the_readme():
    assert {file for file, _ in links_in(README)} >= {page.resolve() for page in PAGES}


def test_a_cuts_path_names_code_that_exists():
    steps = prose(ROOT / "docs" / "architecture.md").split("## One cut, from file to verdict")[1].split("\n## ")[0]
    names = re.findall(r"`([a-z]+\.[a-z_]+\.[\w.]+)`", steps)

    assert names and all(callable(pkgutil.resolve_name(f"toolwear_ml.{name}")) for name in names)
