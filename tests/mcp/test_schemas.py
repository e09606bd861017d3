import copy
import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentweb.mcp.remote import RemoteTool
from agentweb.mcp.servers import Servers
from agentweb.toolkit.definition import WIRE_NAME, InvalidArguments
from tests.support.local_http import serving

TEXT = {"type": "string"}


def remote(schema, name="act"):
    return RemoteTool("crm", name, "Acts.", schema)


def offered(schema, name="act"):
    original = copy.deepcopy(schema)
    assert remote(schema, name).problem == ""
    tool = Servers({}).as_tool(remote(schema, name), "read")
    assert schema == original
    return tool


@pytest.mark.parametrize("schema", [{}, {"type": "object"}])
def test_a_schema_without_properties_gets_them(schema):
    assert offered(schema).parameters == {"type": "object", "properties": {}}


def test_alternatives_at_the_top_are_merged_for_the_model_and_still_enforced():
    by_id = {"properties": {"id": TEXT, "org": TEXT}, "required": ["org", "id"]}
    by_mail = {"properties": {"mail": TEXT, "org": TEXT}, "required": ["org", "mail"]}
    tool = offered({"oneOf": [by_id, {"$ref": "#/$defs/mail"}], "$defs": {"mail": by_mail}})

    assert tool.parameters["properties"] == {"id": TEXT, "org": TEXT, "mail": TEXT}
    assert tool.parameters["required"] == ["org"]
    assert tool.parameters["description"] == "Give (org, id) or (org, mail)."
    assert "oneOf" not in tool.parameters
    assert tool.validate({"org": "a", "id": "1"}) == {"org": "a", "id": "1"}
    with pytest.raises(InvalidArguments, match="'id' is a required property, or 'mail' is"):
        tool.validate({"org": "a"})


def test_an_old_draft_is_offered_in_todays_and_validated_in_its_own():
    properties = {
        "pair": {"type": "array", "items": [TEXT, TEXT]},
        "items": {"type": ["array", "null"]},
        "n": {"minimum": 0, "exclusiveMinimum": True},
    }
    tool = offered({"$schema": "http://json-schema.org/draft-04/schema#", "properties": properties})

    assert tool.parameters["properties"] == {
        "pair": {"type": "array", "prefixItems": [TEXT, TEXT], "items": {}},
        "items": {"type": ["array", "null"], "items": {}},
        "n": {"minimum": 0},
    }
    with pytest.raises(InvalidArguments) as caught:
        tool.validate({"pair": ["a", 1], "n": 0})
    assert caught.value.errors.keys() == {"pair.1", "n"}


def test_a_parameter_name_that_a_provider_refuses_is_described_instead():
    tool = offered({"properties": {"$filter": TEXT}, "additionalProperties": False})
    assert tool.parameters["properties"] == {}
    assert "$filter" in tool.parameters["description"]
    assert "additionalProperties" not in tool.parameters
    assert tool.validate({"$filter": "x"}) == {"$filter": "x"}


def test_defaults_are_filled_in_only_where_they_fit():
    assert offered({"properties": {"a": {"default": 1}}}).validate({}) == {"a": 1}
    assert offered({"properties": {"a": {**TEXT, "default": 1}}}).validate({}) == {}


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ("text", "not describe an object"),
        ({"type": "array"}, "not describe an object"),
        ({"properties": {"a": {"type": "int"}}}, "invalid at $.properties.a"),
        ({"properties": {"a": {"pattern": "("}}}, "invalid at $.properties.a"),
        ({"properties": {"default": {"$ref": "#/$defs/gone"}}}, "not in it"),
        ({"title": "x", "properties": {"a": {"$ref": "#/title"}}}, "not in it"),
        ({"anyOf": [{}], "$ref": "#/anyOf/first"}, "malformed"),
        ({"$ref": "#"}, "defined by itself"),
        ({"description": "x" * 100_001}, "100,000 characters"),
    ],
)
def test_a_schema_that_cannot_be_adapted_says_why(schema, problem):
    assert problem in remote(schema).problem


def test_a_reference_to_an_address_is_never_fetched():
    requests = []
    with serving(lambda request: requests.append(request) or (200, TEXT)) as address:
        tool = remote({"properties": {"a": {"$ref": f"{address}/a.json"}}})
        assert "not in it" in tool.problem
        with pytest.raises(Exception, match="Unresolvable"):
            Servers({}).as_tool(tool, "read").validate({"a": "x"})
    assert requests == []


keywords = st.sampled_from(
    ["type", "properties", "required", "items", "anyOf", "allOf", "$ref", "$defs", "definitions"]
    + ["description", "default", "$schema", "$id", "a"]
)
leaves = st.sampled_from(
    ["object", "array", "a", "#", "#/required", "#/anyOf/x", True, None, 1, {}]
)
shapes = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keywords, inner, max_size=3)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(keywords, shapes, max_size=3))
def test_any_schema_is_either_offered_as_an_object_or_explained(schema):
    assert remote(schema).problem or offered(schema).parameters["type"] == "object"


def test_awkward_names_get_valid_distinct_ones_for_providers():
    names = ["a.b", "a_b", "a b", "查询", "查找", "x" * 70, "x" * 71, "y" * 300, "y" * 301]
    tools = [offered({}, name) for name in names]

    assert tools[0].name == "crm_a.b"
    assert all(WIRE_NAME.fullmatch(tool.wire_name) and len(tool.name) <= 200 for tool in tools)
    assert len({tool.wire_name for tool in tools}) == len(names)


def test_a_fingerprint_survives_storage_but_not_a_change():
    tool = remote({"type": "object", "properties": {"n": {"maximum": 1e30}}})
    as_postgres_returns_it = json.dumps(asdict(tool), sort_keys=True).replace("1e+30", str(10**30))

    assert RemoteTool(**json.loads(as_postgres_returns_it)).fingerprint == tool.fingerprint
    for change in ({"description": "Other."}, {"input_schema": {}}, {"read_only_hint": True}):
        assert RemoteTool(**asdict(tool) | change).fingerprint != tool.fingerprint
