import json

import pytest

from agentweb.mcp.config import ConfigError, read_config


@pytest.fixture
def read(tmp_path):
    def read(content):
        if isinstance(content, dict):
            content = json.dumps({"mcpServers": content}).encode()
        (tmp_path / "mcp.json").write_bytes(content)
        return read_config(tmp_path / "mcp.json")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_a_file_is_read_as_editors_save_it(read, tmp_path, encoding, key):
    text = f'{{"{key}":\r\n{{"files": {{"command": "npx", "args": ["café", 80], "env": null}}}}}}'
    config = read(text.encode(encoding))["files"]
    assert (config.args, config.env, config.cwd) == (["café", "80"], {}, str(tmp_path))


def test_variables_are_expanded_once_and_kept_out_of_logs(read, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "s3cret${HOME}")
    monkeypatch.setenv("CRM_HOST", "")
    headers = {"A": "Bearer ${CRM_TOKEN}", "B": "${env:CRM_TOKEN}", "C": "${UNSET_ONE:-}$5"}

    config = read({"crm": {"url": "https://${CRM_HOST:-example.com:8443}/", "headers": headers}})

    assert config["crm"].url == "https://example.com:8443/"
    assert config["crm"].headers == {"A": "Bearer s3cret${HOME}", "B": "s3cret${HOME}", "C": "$5"}
    assert "s3cret" not in repr(config)


def test_disabled_servers_and_other_programs_keys_are_passed_over(read):
    servers = {
        "Old": {"command": "${UNSET_ONE}", "disabled": True},
        "Web Search": {"serverUrl": "https://example.com", "autoApprove": ["all"]},
    }
    assert list(read(servers)) == ["Web_Search"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b'{\n"mcpServers": {\n// none\n}}', "line 3"),
        (b'{"mcpServers": {"caf\xe9": {}}}', "save it as UTF-8"),
        (b"[]", "mcpServers"),
        (b'{"mcpServers": {"crm": {"command": "a"}, "crm": {"command": "b"}}}', "'crm' is given"),
        ({"crm": "npx"}, "'crm' must be an object"),
        ({"crm": {}}, "'crm': give either"),
        ({"crm": {"command": "a", "url": "https://example.com"}}, "'crm': give either"),
        ({"crm": {"command": "a", "args": "-y s3cret"}}, "'crm', 'args'"),
        ({"crm": {"command": "a", "env": {"K": "${UNSET_ONE}"}}}, "'crm'.*UNSET_ONE is not set"),
        ({"crm": {"command": "${input:key}"}}, "'crm'.*input:key is not set"),
        ({"crm": {"command": "a", "timeout": 60000}}, "'crm': timeout is in seconds"),
        ({"crm": {"url": "example.com/s3cret"}}, "'crm': url must"),
        ({"crm": {"url": "https://example.com", "headers": {"A": "s3cret\nB: c"}}}, "'crm'.*'A'"),
        ({"a b": {"command": "a"}, "a/b": {"command": "a"}}, "'a/b' needs a distinct name"),
    ],
)
def test_a_broken_file_gives_one_line_with_the_place_and_no_secret(read, content, problem):
    with pytest.raises(ConfigError, match=f"mcp.json: .*{problem}") as caught:
        read(content)
    assert "\n" not in str(caught.value)
    assert "s3cret" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match="absent.json: cannot be read"):
        read_config(tmp_path / "absent.json")
