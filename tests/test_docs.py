import re
from pathlib import Path

from toolwear_ml.settings import settings_table

ROOT = Path(__file__).parents[1]


def test_the_settings_page_has_every_setting_as_it_is():
    assert settings_table() in (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")


def test_every_link_leads_somewhere_and_every_page_is_linked_from_the_readme():
    pages = sorted((ROOT / "docs").glob("*.md"))
    links = {
        page: {(page.parent / link).resolve() for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))}
        for page in [ROOT / "README.md", *pages]
    }

    assert [link for found in links.values() for link in found if not link.exists()] == []
    assert links[ROOT / "README.md"] >= {page.resolve() for page in pages}
