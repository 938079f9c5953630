"""Parses YAML into a tree that keeps positions and leaves every scalar a string.

Names such as `on` and `no` therefore stay names; each key reads its own value.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from opsmith.diagnostics import OVER_LIMIT, Mistake, Report, Rule, Source, Span, Text

YAML_SYNTAX = Rule(
    "yaml-syntax",
    """The file is not valid YAML.

    Nothing after the mistake can be read, so it is the only one reported.""",
    "- func: f(Tensor self) -> Tensor\n doc: Indented by one space.",
)
DUPLICATE_KEY = Rule(
    "duplicate-key",
    """A key appears twice in one mapping.

    Most YAML readers keep the last and silently drop the first. Often the `-` that
    starts the next entry is missing.""",
    "- func: f(Tensor self) -> Tensor\n  func: g(Tensor self) -> Tensor",
)

MAX_DEPTH = 32
MAX_TEXT_LENGTH = 100_000
MAX_ALIASED_NODES = 1_000_000
MAX_ALIASED_TEXT = 10_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_LOOKALIKES = (
    (r"(<{7}|>{7}|={7})( .*)?$", "a merge conflict", "resolve it"),
    (r"```.*", "a Markdown code fence", "remove the line"),
    (r" *(- +)?\t", "a tab in the indentation", "indent with spaces"),
    (r"[ -]*(\w+:)?\xa0", "a no-break space", "replace it with a space"),
)


@dataclass(slots=True)
class Items:
    span: Span
    nodes: list["Node"] = field(default_factory=list)


@dataclass(slots=True)
class Pairs:
    span: Span
    by_key: dict[str, tuple[Text, "Node"]] = field(default_factory=dict)


Node = Text | Items | Pairs


def parse(source: Source, report: Report) -> list[Node]:
    """The root of each document that is not empty. Raises Mistake."""
    if forbidden := _FORBIDDEN.search(source.text):
        message = f"YAML does not allow the character U+{ord(forbidden[0]):04X}"
        raise YAML_SYNTAX.mistake(source.span(*forbidden.span()), message, "remove it")
    try:
        return _Builder(source, report).documents()
    except yaml.MarkedYAMLError as error:
        raise _explain(source, error) from None


def lookalike(source: Source) -> Mistake | None:
    """Something that a file has by accident, and that YAML would complain about."""
    for number, line in enumerate(source.lines, 1):
        for pattern, what, help in _LOOKALIKES:
            if found := re.match(pattern, line):
                start = found.end() if line[found.end() - 1] in "\t\xa0" else 1
                span = Span(source, number, start, number, found.end() + 1)
                return YAML_SYNTAX.mistake(span, f"this is {what}", help)
    return None


def _explain(source: Source, error: yaml.MarkedYAMLError) -> Mistake:
    if cause := lookalike(source):
        return cause
    mark = error.problem_mark
    if error.context_mark and (mark is None or mark.line + 1 >= len(source.lines)):
        mark = error.context_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    help = "indent an entry's keys alike, and close every bracket and quote"
    if "mapping values" in (error.problem or ""):
        help = "check the indentation; a value that holds `: ` goes in quotes"
    message = ", ".join(filter(None, (error.context, error.problem)))
    return YAML_SYNTAX.mistake(Span(source, line, column, line, column), message, help)


class _Builder:
    def __init__(self, source: Source, report: Report) -> None:
        self._source = source
        self._report = report
        self._next_event: Any = _Loader(source.text).get_event
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        # With aliases expanded: how many values, and how many characters of text.
        self._size = self._length = 0
        self._aliased_size = self._aliased_length = 0

    def documents(self) -> list[Node]:
        roots = []
        while (event := self._next_event()) is not None:
            if isinstance(event, yaml.NodeEvent):
                roots.append(self._node(event, 0))
        return [r for r in roots if not isinstance(r, Text) or r.value.strip()]

    def _node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark, event.end_mark
        span = Span(
            self._source, start.line + 1, start.column + 1, end.line + 1, end.column + 1
        )
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, span)
        size, length = self._size, self._length
        self._size += 1
        node: Node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            help = "remove it; a value that starts with `!` goes in quotes"
            raise YAML_SYNTAX.mistake(span, f"unexpected tag `{event.tag}`", help)
        if kind is yaml.ScalarEvent:
            node = Text(event.value, span, event.style in ("|", ">"))
            self._length += len(event.value)
            if len(event.value) > MAX_TEXT_LENGTH:
                message = f"this value has more than {MAX_TEXT_LENGTH:,} characters"
                raise OVER_LIMIT.mistake(span, message, "shorten it, or split it")
        elif depth >= MAX_DEPTH:
            message = f"this nests more than {MAX_DEPTH} deep"
            raise OVER_LIMIT.mistake(span, message, "an entry needs four levels")
        elif kind is yaml.SequenceStartEvent:
            node = Items(span)
            while type(inner := self._next_event()) is not yaml.SequenceEndEvent:
                node.nodes.append(self._node(inner, depth + 1))
        else:
            node = self._pairs(span, depth + 1)
        if event.anchor is not None:
            self._anchors[event.anchor] = node, self._size - size, self._length - length
        return node

    def _alias(self, anchor: str, span: Span) -> Node:
        if anchor not in self._anchors:
            help = f"write `&{anchor}` on an earlier value"
            raise YAML_SYNTAX.mistake(span, f"`*{anchor}` refers to nothing", help)
        node, size, length = self._anchors[anchor]
        self._size += size
        self._length += length
        self._aliased_size += size
        self._aliased_length += length
        if self._aliased_size > MAX_ALIASED_NODES:
            message = f"aliases stand for more than {MAX_ALIASED_NODES:,} values"
            raise OVER_LIMIT.mistake(span, message, "do not nest aliases")
        if self._aliased_length > MAX_ALIASED_TEXT:
            message = f"aliases stand for more than {MAX_ALIASED_TEXT:,} characters"
            raise OVER_LIMIT.mistake(span, message, "share rules through `def` entries")
        return node

    def _pairs(self, span: Span, depth: int) -> Pairs:
        pairs: dict[str, tuple[Text, Node]] = {}
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key, value = self._node(event, depth), self._node(self._next_event(), depth)
            if not isinstance(key, Text):
                raise YAML_SYNTAX.mistake(key.span, "a key must be text", "quote it")
            if key.value in pairs:
                first = pairs[key.value][0].span.line
                help = f"the first is on line {first}; a new entry starts with `- `"
                message = f"`{key.value}` is given twice"
                self._report.add(DUPLICATE_KEY.at(key.span, message, help))
            else:
                pairs[key.value] = key, value
        if "<<" in pairs:
            merged = pairs.pop("<<")[1]
            for other in merged.nodes if isinstance(merged, Items) else [merged]:
                if not isinstance(other, Pairs):
                    help = "write `<<: *name`, where `&name` marks a mapping"
                    raise YAML_SYNTAX.mistake(other.span, "cannot merge this", help)
                pairs |= {k: v for k, v in other.by_key.items() if k not in pairs}
        return Pairs(span, pairs)
