import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from agentweb.project import signin

GOOD = {"ISSUER": "https://id.example.com", "CLIENT_ID": "agentweb", "GROUPS_CLAIM": "groups"}


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        ({"ISSUER": ""}, "ISSUER: give"),
        ({"ISSUER": "id.example.com"}, "ISSUER: give"),
        ({"ISSUER": "http://id.example.com"}, "ISSUER: give"),
        ({"ISSUER": "https://["}, "ISSUER: give"),
        ({"CLIENT_ID": ""}, "CLIENT_ID"),
        ({"GROUPS": "a=b"}, "GROUPS: give a JSON object"),
        ({"GROUPS": '{"a": ["b"]}'}, "GROUPS: give a JSON object"),
        ({"GROUPS": '{"a": "b"}', "GROUPS_CLAIM": ""}, "GROUPS_CLAIM"),
    ],
)
def test_a_mistake_names_its_variable(monkeypatch, changed, named):
    pytest.importorskip("allauth")
    for name, value in (GOOD | changed).items():
        monkeypatch.setenv(f"AGENTWEB_OIDC_{name}", value)

    with pytest.raises(ImproperlyConfigured, match=f"AGENTWEB_OIDC_{named}"):
        runpy.run_path(signin.__file__)
