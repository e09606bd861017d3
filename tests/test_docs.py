"""The docs' examples run, their links lead somewhere, and their defaults are the real ones."""

import json
import re
import sys
from types import ModuleType

import pytest

from agentweb.conf import Conf
from agentweb.toolkit.registry import registry
from tests.support.model import calls, says
from tests.support.site import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in pages
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.fixture
def load(monkeypatch):
    def load(source):
        monkeypatch.setitem(sys.modules, "example", example := ModuleType("example"))
        exec(source, vars(example))
        return registry.tools()

    return load


@pytest.mark.parametrize("source", blocks("python"))
def test_each_python_example_declares_valid_tools(source, load):
    registry.declared = {}

    assert load(source)


@pytest.mark.parametrize("source", blocks("python", PAGES[:1]))
def test_the_readmes_tool_waits_and_then_runs(source, load, model, chat, approver):
    load(source)
    model.script(calls("credit_account", customer="Ada", amount="9.50"), says("Done."))
    chat.send()

    approver.approve(chat.only_request())

    assert chat.calls()[0]["result"] == "Credited 9.50 to Ada."


@pytest.mark.parametrize("source", blocks("json"))
def test_each_json_example_is_json(source):
    assert json.loads(source)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_each_setting_is_documented_with_its_default():
    text = (ROOT / "docs" / "configuration.md").read_text()

    for name, field in Conf.model_fields.items():
        if type(field.default) is int:
            assert f"| `AGENTWEB_{name.upper()}` | {field.default:,} |" in text
        elif name != "demo":
            assert f"`AGENTWEB_{name.upper()}`" in text
