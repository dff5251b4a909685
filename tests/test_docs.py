import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from docs import generate
from tests.conftest import environment
from video_context.core.errors import Code
from video_context.core.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(("path", "fresh"), list(generate.pages()), ids=["tools", "commands"])
def test_the_reference_is_current(path, fresh):
    assert path.read_text("utf-8") == fresh, "run: uv run python -m docs.generate"


def test_every_setting_and_code_is_documented():
    listed = set(re.findall(r"^#(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))
    assert listed == {field.validation_alias or f"VCM_{name.upper()}" for name, field in Settings.model_fields.items()}
    contract = (ROOT / "docs" / "tool-contract.md").read_text("utf-8").partition("## Tools")[0]
    assert [code for code in get_args(Code) if f"`{code}`" not in contract] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_python_example_runs(demo):
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "notebook.py"], env=environment(demo), text=True
    )
    assert "certificate expired" in printed and printed.endswith("2 mentions\n")
