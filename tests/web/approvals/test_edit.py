import re
from typing import Literal

import pytest

from agentweb import tool
from tests.support.model import calls

GIVEN = {"title": "Two\nlines", "size": 3, "kind": "box", "tags": ["a"]}


@pytest.fixture
def call(model, chat):
    @tool(domain="post")
    def ship(
        title: str,
        size: int,
        kind: Literal["box", "tube"],
        tags: list[str],
        fragile: bool = False,
        note: str | None = None,
    ) -> str:
        """Ship a parcel.

        Args:
            size: In <litres>.
        """
        return "Shipped"

    model.script(calls("ship", **GIVEN))
    chat.send()
    return chat.only_request()


def save(client, call, **changed):
    as_shown = {"title": "Two\r\nlines", "size": "3", "kind": '"box"', "tags": '["a"]', "note": ""}
    fields = {f"argument-{name}": text for name, text in (as_shown | changed).items()}
    return client.post(f"/requests/{call['id']}/edit", {"revision": call["revision"], **fields})


def test_the_form_has_a_fitting_control_for_each_argument(call, hers):
    form = hers.get(f"/requests/{call['id']}/edit", {"revision": 1}).text
    controls = re.findall(r'<(\w+) (?:type="text" )?name="argument-(\w+)"', form)
    assert {name: tag for tag, name in controls} == {
        **{"title": "textarea", "size": "input", "kind": "select"},
        **{"tags": "textarea", "fragile": "select", "note": "input"},
    }
    assert "In &lt;litres&gt;." in form


def test_only_what_was_changed_changes(call, agent, hers):
    assert "The arguments are unchanged." in save(hers, call).text
    assert save(hers, call, size="4", kind='"tube"', fragile="true", note="12").status_code == 200
    changed = {"size": 4, "kind": "tube", "fragile": True, "note": "12"}
    assert agent.call(call)["arguments"] == GIVEN | changed


@pytest.mark.parametrize("size", ["big", "1.5", "", '3, "note": "x"', "NaN", "\0"])
def test_an_error_is_beside_its_field_and_what_was_typed_stays(call, agent, hers, size):
    response = save(hers, call, size=size, note="Keep this")
    assert response.status_code == 422
    assert 'id="id_argument-size_error"' in response.text and "Keep this" in response.text
    assert agent.call(call)["revision"] == 1


def test_a_stale_form_changes_nothing(call, agent, hers):
    agent.edit(call, size=9)
    assert save(hers, call, size="4").status_code == 409
    assert hers.get(f"/requests/{call['id']}/edit", {"revision": 1}).status_code == 409
    assert agent.call(call)["arguments"]["size"] == 9
