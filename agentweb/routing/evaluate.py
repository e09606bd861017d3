"""Measures routing on messages that are labelled with the tools they need."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .index import Index
from .offer import BEST

MOST_BYTES = 50_000_000
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_BETWEEN_NAMES = re.compile(r"[\s,;|\[\]\"']+")


class LabelledFileError(ValueError):
    """The message names the file, the line and the cause."""


@dataclass(frozen=True)
class LabelledQuery:
    query: str
    tools: tuple[str, ...]
    line: int = 0


@dataclass(frozen=True)
class Miss:
    case: LabelledQuery
    missing: tuple[str, ...]
    offered: tuple[str, ...]


@dataclass(frozen=True)
class Evaluation:
    total: int
    misses: tuple[Miss, ...]
    unknown_tools: tuple[str, ...]  # named by a label but not in the catalogue: always missed

    @property
    def recall(self) -> float:
        """The share of queries for which every needed tool was among the best."""
        return 1 - len(self.misses) / self.total if self.total else 0.0


def evaluate(
    index: Index,
    cases: Sequence[LabelledQuery],
    *,
    allowed: frozenset[str] | None = None,
    limit: int = BEST,
) -> Evaluation:
    """Rank each query. An index that holds these queries as past ones flatters itself."""
    misses = []
    for case in cases:
        offered = tuple(match.name for match in index.rank(case.query, allowed, limit))
        if missing := tuple(name for name in case.tools if name not in offered):
            misses.append(Miss(case, missing, offered))
    unknown = {name for case in cases for name in case.tools} - index.documents.keys()
    return Evaluation(len(cases), tuple(misses), tuple(sorted(unknown)))


def read_labelled(path: Path | str) -> list[LabelledQuery]:
    """Read JSON Lines, a JSON array or CSV, each record with a `query` and its `tools`."""
    try:
        text = _read_text(Path(path))
        records = _json_records(text) if text.lstrip()[:1] in "[{" else _csv_records(text)
        cases = [_case(line, record) for line, record in records]
    except OSError as error:
        raise LabelledFileError(f"{path}: {error.strerror}.") from None
    except LabelledFileError as error:
        raise LabelledFileError(f"{path}: {error}") from None
    if not cases:
        raise LabelledFileError(f"{path}: it holds no queries.")
    return cases


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise LabelledFileError(f"it is larger than {MOST_BYTES // 1_000_000} MB. Split it.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LabelledFileError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None


def _json_records(text: str) -> Iterator[tuple[int, Any]]:
    """Decode value after value, so that an array's items have line numbers too."""
    text = text.rstrip()
    position = counted = 0
    line = 1
    if text.lstrip().startswith("[") and text.endswith("]"):
        position, text = text.index("[") + 1, text[:-1]
    decoder = json.JSONDecoder()
    while (gap := _BETWEEN_RECORDS.match(text, position)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            record, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise LabelledFileError(
                f"the record on line {line} is not valid JSON: {error.msg} ({where})."
            ) from None
        except (RecursionError, ValueError):
            raise LabelledFileError(f"line {line} is nested too deep or too large.") from None
        yield line, record


def _csv_records(text: str) -> Iterator[tuple[int, Any]]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in reader:
            if "".join(row[len(header) :]).strip():
                raise LabelledFileError(
                    f"line {line} has more cells than the header. Quote cells with {delimiter!r}."
                )
            if "".join(row).strip() and list(map(_key, row)) != header:
                yield line, dict(zip(header, row, strict=False))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise LabelledFileError(f"line {line} is not valid CSV: {error}.") from None


def _find_header(lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and columns. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            header = [_key(cell) for cell in line.split(delimiter)]
            if header.count("query") > 1 or header.count("tools") > 1:
                raise LabelledFileError(f"line {number} names a column twice.")
            if "query" in header and "tools" in header:
                return number, delimiter, header
    raise LabelledFileError('line 1 is neither JSON nor a CSV header with "query" and "tools".')


def _key(name: str) -> str:
    key = name.strip().strip('"').strip().lower()
    return "tools" if key == "tool" else key


def _case(line: int, record: Any) -> LabelledQuery:
    if not isinstance(record, Mapping):
        raise LabelledFileError(f'line {line} must be like {{"query": "...", "tools": ["..."]}}.')
    fields = {_key(key): value for key, value in record.items()}
    query, tools = fields.get("query"), fields.get("tools")
    if not isinstance(query, str) or not query.strip():
        raise LabelledFileError(f'line {line} needs a "query" with the text of a message.')
    if isinstance(tools, str):
        tools = [name for name in _BETWEEN_NAMES.split(tools) if name]
    if not (tools and isinstance(tools, list) and all(isinstance(name, str) for name in tools)):
        raise LabelledFileError(f'line {line} needs "tools" with the name of at least one tool.')
    return LabelledQuery(query.strip(), tuple(dict.fromkeys(map(str.strip, tools))), line)
