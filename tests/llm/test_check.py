import io

import pytest
from django.core.management import CommandError, call_command

from agentweb.conf import conf
from agentweb.management.commands.checkmodel import Command
from tests.support.model import calls, calls_raw, fails, says, together

WEATHER, PRICE = calls("get_weather", city="Paris"), calls("get_stock_price", ticker="AAPL")


@pytest.fixture
def checkmodel(provider, protocol, monkeypatch):
    monkeypatch.setattr(conf, "model", f"{protocol}:m")

    def run():
        output = io.StringIO()
        call_command(Command(), stdout=output)
        return output.getvalue()

    return run


def test_a_working_model_passes(provider, checkmodel):
    provider.script(together(WEATHER, PRICE))
    provider.respond_with(lambda request: says(request.last_results[1].text))
    output = checkmodel()
    assert "works" in output and "Warning" not in output


def test_a_weak_model_passes_with_warnings(provider, checkmodel):
    provider.script(WEATHER, says("No idea."))
    assert checkmodel().count("Warning") == 2


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (fails(401), "Check .*_API_KEY"),
        (fails(404, "Not Found"), "_BASE_URL"),
        (fails(404, "model 'm' not found"), "id in AGENTWEB_MODEL"),
        (says("Sunny."), "without calling a tool"),
        (calls_raw("get_weather", "{"), "fits no tool"),
    ],
)
def test_a_failure_is_explained(provider, checkmodel, reply, advice):
    provider.script(reply)
    with pytest.raises(CommandError, match=advice) as raised:
        checkmodel()
    assert raised.value.returncode == 1
