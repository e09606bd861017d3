from importlib.metadata import version

import pytest

MINE = "from agentweb import tool\n@tool(domain='mine')\ndef my_tool() -> str: ..."


def test_the_overview_and_the_version_are_agentwebs_own(site):
    overview = site.command("--help").stdout

    assert "Add a user." in overview and "runserver" not in overview
    assert site.command("--version").stdout.strip() == version("agentweb")


@pytest.mark.parametrize(
    ("module", "file"),
    [
        ("tools", "tools.py"),
        ("tools", "tools/__init__.py"),
        ("tools.billing", "tools/billing.py"),
        ("calendar", "calendar.py"),
    ],
)
def test_a_module_in_the_working_directory_loads_though_its_name_is_taken(site, module, file):
    path = site.directory / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(MINE)

    listed = site.command("tools", "list", env={"AGENTWEB_TOOLS": f"{module},tools.shop"}).stdout

    assert "my_tool" in listed and "refund_order" in listed


@pytest.mark.parametrize("module", ["absent", "absent.inner", "tools.absent", "calendar.absent"])
def test_a_module_that_is_nowhere_is_named(site, module):
    assert f"module {module}:" in site.refusal("tools", "list", AGENTWEB_TOOLS=module)
