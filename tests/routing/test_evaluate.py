import json

import pytest

from agentweb.routing import Index
from agentweb.routing.evaluate import LabelledFileError, LabelledQuery, evaluate, read_labelled

RECORDS = [
    {"query": "Refund Zoë, please", "tools": ["get_order", "refund_order"]},
    {"query": "开发票", "tools": ["create_invoice"]},
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
FORMS = {
    "lines": "\n".join(LINES),
    "blank lines": "\n" + "\r\n\r\n".join(LINES) + "\r\n",
    "array": json.dumps(RECORDS, indent=2),
    "csv": 'query,tools\n"Refund Zoë, please","get_order, refund_order"\n开发票,create_invoice',
    "sheet": "Labels\r\nTools;Note;Query\r\nget_order refund_order;;Refund Zoë, please\r\n;;\r\n"
    '"[""create_invoice""]";new;开发票\r\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them_read_alike(tmp_path, form, encoding):
    (file := tmp_path / "labels").write_bytes(FORMS[form].encode(encoding))
    assert [{"query": c.query, "tools": list(c.tools)} for c in read_labelled(file)] == RECORDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no queries"),
        (b'{"query": "a", "tools": "x"}\n\n{"query": "b",\n', "line 3 is not valid JSON"),
        (b'[\n{"query": "a", "tools": ["x"]},\n{"query": "b"}\n]', 'line 3 needs "tools"'),
        (b'[\n{"query": "a", "tools": ["x"]},\n', "line 1 is not valid JSON"),
        (b'{"query": 7, "tools": ["x"]}', 'line 1 needs a "query"'),
        (b'{"query": "a", "tools": [7]}', 'line 1 needs "tools"'),
        (b'["a"]', "line 1 must be like"),
        (b"[" * 100_000, "line 1 is nested too deep"),
        (b"query,tools\nZo\xeb,x", "line 2 is not UTF-8"),
        (b'query,tools\n"a\nb",x\nwell, then,x', "line 4 has more cells"),
        (b'query,tools\n"a,x\nb,y', "line 2 is not valid CSV"),
        (b"question,answer\na,b", "line 1 is neither JSON nor a CSV header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_names_the_line_and_the_cause(tmp_path, content, cause):
    (file := tmp_path / "labels").write_bytes(content)
    with pytest.raises(LabelledFileError, match=f"labels: .*{cause}"):
        read_labelled(file)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LabelledFileError, match="absent: No such file"):
        read_labelled(tmp_path / "absent")


def test_recall_needs_every_tool_and_lists_the_misses(shop):
    cases = [
        LabelledQuery("refund", ("refund_order",)),
        LabelledQuery("refund and email", ("refund_order", "send_email")),
        LabelledQuery("refund", ("refund_order", "send_email")),
        LabelledQuery("refund", ("refund_ordr",)),
    ]
    result = evaluate(Index(shop), cases)
    assert result.recall == 0.5
    assert [miss.missing for miss in result.misses] == [("send_email",), ("refund_ordr",)]
    assert result.unknown_tools == ("refund_ordr",)
