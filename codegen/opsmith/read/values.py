"""Reads the kinds of value that keys have. Each function raises Mistake."""

import re
from collections.abc import Collection

from opsmith.diagnostics import OVER_LIMIT, Rule, Text, did_you_mean
from opsmith.read.tree import Items, Node, Pairs

BAD_VALUE = Rule(
    "bad-value",
    """A key has a value of the wrong kind, or one that it does not allow.""",
    "- func: f(Tensor self) -> Tensor\n  device_guard: maybe",
)

MAX_ITEMS = 256

_WORD = re.compile(r"[^,\s]([^,]*[^,\s])?")
TRUTH = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}


def describe(node: Node) -> str:
    if isinstance(node, Text):
        return "text" if node.value.strip() else "nothing"
    return "a list" if isinstance(node, Items) else "a mapping"


def text(node: Node) -> Text:
    if not isinstance(node, Text) or not node.value.strip():
        help = "text that holds `: ` or starts with `[` or `{` goes in quotes"
        help = "give a value, or remove the key" if isinstance(node, Text) else help
        message = f"expected text, found {describe(node)}"
        raise BAD_VALUE.mistake(node.span, message, help)
    return node


def flag(node: Node) -> bool:
    value = text(node).value
    if value.lower() not in TRUTH:
        message = f"`{value}` is not a truth value"
        raise BAD_VALUE.mistake(node.span, message, "write `True` or `False`")
    return TRUTH[value.lower()]


def choice(node: Node, choices: Collection[str], what: str) -> str:
    value = text(node).value
    if value not in choices:
        message = f"`{value}` is not {what}"
        raise BAD_VALUE.mistake(node.span, message, did_you_mean(value, choices))
    return value


def words(node: Node) -> list[Text]:
    """A YAML list, or text with commas."""
    if isinstance(node, Items):
        found = [text(item) for item in node.nodes]
    else:
        whole = text(node)
        found = [whole.part(*word.span()) for word in _WORD.finditer(whole.value)]
    _check_count(node, len(found))
    return found


def _check_count(node: Node, count: int) -> None:
    if count > MAX_ITEMS:
        message = f"this has more than {MAX_ITEMS} items"
        raise OVER_LIMIT.mistake(node.span, message, "split the entry")


def pairs(node: Node, example: str) -> list[tuple[Text, Node]]:
    if not isinstance(node, Pairs):
        message = f"expected a mapping, found {describe(node)}"
        raise BAD_VALUE.mistake(node.span, message, f"indent lines such as `{example}`")
    _check_count(node, len(node.by_key))
    return list(node.by_key.values())
