import tomllib
import zipfile
from importlib.metadata import PathDistribution

from tests.release.installation import CHECKOUT

PACKAGES = ("toolwear_ml/", "toolwear_assets/")


def test_it_holds_every_tracked_file_of_the_two_packages_and_nothing_else(wheel, tracked):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert held == {name for name in tracked if name.startswith(PACKAGES)}
    assert {"toolwear_ml/py.typed", "toolwear_ml/report/templates/report.html"} <= held


def test_it_has_the_projects_metadata_and_the_readme_as_its_description(wheel):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    distribution = PathDistribution(zipfile.Path(wheel, f"toolwear-{project['version']}.dist-info/"))
    metadata = distribution.metadata

    assert wheel.name == f"toolwear-{project['version']}-py3-none-any.whl"
    assert (metadata["Summary"], metadata["Requires-Python"]) == (project["description"], project["requires-python"])
    assert metadata["Description-Content-Type"] == "text/markdown"
    assert metadata["Description"].strip() == (CHECKOUT / "README.md").read_text("utf-8").strip()
    assert distribution.entry_points.select(group="console_scripts").names == {"toolwear"}
