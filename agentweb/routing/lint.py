"""Finds what makes a catalogue hard for a model to choose from, or for people to look after."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from .documents import ToolDocument, schema_nodes
from .index import Index
from .offer import BEST, MOST_OFFERED
from .text import terms

OVERLAP_BY_MEANING = 0.9
OVERLAP_BY_WORDS = 0.8
LARGEST_DOMAIN = 20
FEWEST_TELLING_WORDS = 2
_EMPTY_WORDS = """
    action api call data description execute function general get handle helper information
    item manage method misc operation perform process result return run something stuff task tbd
    thing todo tool use useful utility various
    工具 函数 数据 信息 处理 操作 执行 获取 相关 一个 用于 的
"""


def gettext_noop(template: str) -> str:
    """Marks a template for `makemessages`. Whoever shows it translates it."""
    return template


@dataclass(frozen=True)
class Finding:
    tool: str  # or "domain:NAME", as in a scope
    kind: str
    template: str
    values: Mapping[str, str | int] = field(default_factory=dict, hash=False)

    @property
    def message(self) -> str:
        return self.template % self.values


def lint(index: Index, *, unused: Collection[str] = ()) -> list[Finding]:
    """Every finding, sorted by tool. `unused` names the tools that nobody has called."""
    documents = index.documents.values()
    empty_terms = set(terms(_EMPTY_WORDS))
    findings = list(_overlaps(index))
    for document in documents:
        findings += _faults(document, empty_terms)

    template = gettext_noop("Nobody has called it. Describe it better, or retire it.")
    findings += (Finding(name, "unused", template) for name in unused if name in index.documents)

    template = gettext_noop("It has %(count)s tools. Split it into domains of %(most)s or fewer.")
    for domain, size in Counter(document.domain for document in documents).items():
        if size > LARGEST_DOMAIN:
            values = {"count": size, "most": LARGEST_DOMAIN}
            findings.append(Finding(f"domain:{domain}", "oversized-domain", template, values))

    pinned = [document.name for document in documents if document.pinned]
    if len(pinned) > MOST_OFFERED - BEST:
        template = gettext_noop(
            "%(count)s pinned tools leave no room for the best %(best)s. Unpin some."
        )
        values = {"count": len(pinned), "best": BEST}
        findings += (Finding(name, "too-many-pinned", template, values) for name in pinned)
    return sorted(findings, key=lambda finding: finding.tool)


def _faults(document: ToolDocument, empty_terms: set[str]) -> Iterator[Finding]:
    tool = document.name
    if not document.description.strip():
        template = gettext_noop("It has no description. Say what it does and when to use it.")
        yield Finding(tool, "missing-description", template)
    elif _is_vague(document, empty_terms):
        template = gettext_noop("Its description says too little. Say what it does, and to what.")
        yield Finding(tool, "vague-description", template)
    if names := _undocumented(document.parameters):
        template = gettext_noop("These have no description: %(names)s.")
        yield Finding(tool, "undocumented-parameters", template, {"names": ", ".join(names)})
    if not document.owner.strip():
        template = gettext_noop("It has no owner. Name the person or team that answers for it.")
        yield Finding(tool, "no-owner", template)


def _is_vague(document: ToolDocument, empty_terms: set[str]) -> bool:
    """True of "Handles various data", and of a description that only repeats the name."""
    said = set(terms(document.description))
    if not document.description.isascii():
        # A pair of characters that straddles two empty words is no word.
        said = {term for term in said if term.isascii() or not empty_terms.issuperset(term)}
    telling = said - empty_terms
    return len(telling) < FEWEST_TELLING_WORDS or telling <= set(terms(document.name))


def _undocumented(schema: dict[str, Any]) -> list[str]:
    # Where a parameter refers to a definition, that definition's own properties are checked.
    names = (
        name
        for name, node in schema_nodes(schema)
        if name and "$ref" not in node and not str(node.get("description") or "").strip()
    )
    return list(dict.fromkeys(names))


def _overlaps(index: Index) -> Iterator[Finding]:
    """One finding for each tool, however many it resembles."""
    import numpy as np

    from .lexical import word_similarities

    names = list(index.documents)
    by_words = word_similarities([document.description for document in index.documents.values()])
    by_meaning = index.description_similarities() or repeat(np.zeros(len(names)))
    for row, (shared, cosine) in enumerate(zip(by_words, by_meaning, strict=False)):
        alike = shared * (shared > OVERLAP_BY_WORDS)
        alike = alike.clip(min=cosine * (cosine > OVERLAP_BY_MEANING))
        alike[row] = 0
        if count := int((alike > 0).sum()):
            nearest = (-alike).argsort(kind="stable")[: min(count, 3)]
            others = ", ".join(f"{names[other]} ({alike[other]:.2f})" for other in nearest)
            template = gettext_noop(
                "Its description overlaps with %(others)s. Say what sets it apart."
            )
            if more := count - len(nearest):
                template = gettext_noop(
                    "Its description overlaps with %(others)s and %(more)s more. "
                    "Say what sets it apart."
                )
            yield Finding(names[row], "overlap", template, {"others": others, "more": more})
