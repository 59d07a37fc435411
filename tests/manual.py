"""The manual's pages, whose examples the tests run."""

import re
from pathlib import Path
from textwrap import dedent


def page(name):
    return (Path(__file__).parents[1] / "docs" / name).read_text("utf-8")


def examples(name, language):
    """The page's code blocks in that language."""
    found = re.findall(f"```{language}\n(.*?) *```", page(name), re.DOTALL)
    assert found
    return list(map(dedent, found))
