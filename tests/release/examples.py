"""The fenced examples of the README and the docs, and the few changes that make them small enough to run."""

import re
from textwrap import dedent

from tests.assets.conftest import TINY
from tests.release.installation import CHECKOUT, set_options

PAGES_NOT_RUN = {"deployment.md": "The cluster's own test starts what it describes."}
SECTIONS_NOT_RUN = {"Plug-ins": "Its examples need the checkout's plug-in, which tests/test_extending.py installs."}
COMMANDS_NOT_RUN = {
    "make": "It works on a checkout, and CI itself runs through it.",
    "pip install": "test_installed.py installs the package from a wheel and from a git URL.",
    "toolwear collect": "It needs a machine's feed, which tests/collect serves.",
    "toolwear ui": "It runs until it is stopped, which test_installed.py does.",
}
NOT_PROGRAMS = {"", "csv", "json", "text", "toml", "yaml"}

SMALL = " ".join(set_options(TINY | {"max_folds": 2}))
SUBSTITUTIONS = {
    r"\bT7\b": "c2",
    r"\bPHM2010\b": "DATA",
    r"\btoolwear run\b": f"toolwear run {SMALL}",
    r"\btoolwear experiment\b": f"toolwear experiment --seeds=1 {SMALL}",
    r"--steps \d+( --seeds \d+)?": "--steps 1",
}

_FENCE = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)
_SECTION_NOT_RUN = re.compile(rf"^## ({'|'.join(map(re.escape, SECTIONS_NOT_RUN))})\n((?!## ).*\n)*", re.MULTILINE)
_NOT_RUN = re.compile(rf"^({'|'.join(map(re.escape, COMMANDS_NOT_RUN))})\b(.*\\\n)*.*\n", re.MULTILINE)


def pages():
    """Each page's `(language, code)` blocks that are to be run."""
    files = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
    found = {file.name: examples_in(file.read_text("utf-8")) for file in files if file.name not in PAGES_NOT_RUN}
    return {name: examples for name, examples in found.items() if examples}


def examples_in(markdown):
    markdown = _SECTION_NOT_RUN.sub("", markdown)
    blocks = [(language.strip(), dedent(code)) for _, language, code in _FENCE.findall(markdown)]
    blocks = [(language, _NOT_RUN.sub("", code) if language == "sh" else code) for language, code in blocks]
    return [(language, code) for language, code in blocks if language not in NOT_PROGRAMS and code.strip()]


def substituted(code, page):
    # The whole catalogue of recipes takes a minute, so one page runs it.
    one_recipe = {} if page == "papers.md" else {r"\btoolwear experiment\b": r"\g<0> --recipe=none-time"}
    for pattern, replacement in (SUBSTITUTIONS | one_recipe).items():
        code = re.sub(pattern, replacement, code)
    return code
