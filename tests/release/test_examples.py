"""Each page's examples, in order, against the installed wheel and in a folder with the data that the docs name."""

import re
import shutil
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from tests.assets.servers import free_ports, server
from tests.data.test_nasa import save_mill
from tests.release.examples import examples_in, pages, substituted
from tests.release.installation import CHECKOUT, output_of
from toolwear_ml import simulate

PAGES = pages()
BASH = ("bash", "-euo", "pipefail", "-c")
MODEL_SERVER, MODEL_PORT = "mlflow models serve", r"\b5001\b"
RUN_TRACKER = "toolwear run --set=recipes=none-tracker"


def quarantine_c2_and_promote_twice(folder, shell):
    file = folder / "DATA" / "c2" / "c2_wear.csv"
    wear = pd.read_csv(file, index_col="cut")
    wear[::-1].set_axis(wear.index).to_csv(file)
    shell(f"mv DATA/c6 .; {RUN_TRACKER} DATA; mv c6 DATA; {RUN_TRACKER} DATA --set=promotion_margin=100")


# What a page takes its reader to have already.
PREPARATIONS = {
    "papers.md": lambda folder, shell: shutil.copytree(CHECKOUT / "benchmarks", folder / "benchmarks"),
    "operating.md": quarantine_c2_and_promote_twice,
    "dagster-and-mlflow.md": lambda folder, shell: shell("toolwear run --set=recipes=weights-time"),
}


@pytest.fixture(scope="module")
def environment(installation, wheel):
    installation.install(wheel)
    return installation.activated()


@pytest.fixture
def folder(tmp_path_factory):
    """Simulated signals, in the layouts that the docs name."""
    folder, random = tmp_path_factory.mktemp("a reader"), np.random.default_rng(0)
    simulate(folder / "DATA", cutters=6, cuts=12, samples=1500)
    for unnamed in ("c3", "c5"):
        shutil.rmtree(folder / "DATA" / unnamed)
    runs = [(case, run, run / 10, 3 * run, 1.5, 0.5, 1) for case in (1, 2) for run in range(1, 9)]
    save_mill(folder / "mill.mat", [(*run, *random.normal(5, 1 + run[2], (6, 400))) for run in runs])
    case = folder / "nasa" / "case01"
    case.mkdir(parents=True)
    pd.DataFrame(random.normal(5, 1, (400, 2)), columns=["smcAC", "smcDC"]).to_csv(case / "run_1.csv", index=False)
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, folder, environment):
    (port,) = free_ports(1)

    def shell(script):
        output_of(*BASH, substituted(script, page), cwd=folder, env=environment)

    assert {language for language, _ in PAGES[page]} <= {"sh", "python"}
    if page in PREPARATIONS:
        PREPARATIONS[page](folder, shell)
    scripts = [re.sub(MODEL_PORT, str(port), code) for language, code in PAGES[page] if language == "sh"]
    # A page's Python blocks build on each other, as a notebook's cells do.
    cells = [substituted(code, page) for language, code in PAGES[page] if language == "python"]

    with ExitStack() as servers:
        for script in scripts:
            if MODEL_SERVER in script:
                servers.enter_context(
                    server([*BASH, script], f"http://127.0.0.1:{port}/ping", cwd=folder, env=environment)
                )
            else:
                shell(script)
        output_of("python", "-c", "\n".join(cells), cwd=folder, env=environment)


def test_only_listed_commands_and_sections_and_blocks_of_data_are_passed_over():
    page = (
        "```sh\nmake test\n```\n"
        "```sh\ntoolwear ui DATA \\\n  --port 1\nmakeshift\n```\n"
        "```toml\nwear_limit = 1\n```\n"
        "- In a list:\n  ```python\n  make = 1\n  ```\n"
        "## Plug-ins\n### Views\n```sh\nfalse\n```\n## Next\n"
        "```bash\nls\n```\n"
    )

    assert examples_in(page) == [("sh", "makeshift\n"), ("python", "make = 1\n"), ("bash", "ls\n")]
    assert {"getting-started.md", "library.md", *PREPARATIONS} <= set(PAGES)
