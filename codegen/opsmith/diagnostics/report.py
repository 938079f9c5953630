"""Rules, the diagnostics that they raise, and the report that collects them."""

import difflib
import enum
from collections.abc import Iterable
from dataclasses import dataclass
from types import TracebackType

from opsmith.diagnostics.source import Span

_MOST_SUGGESTIONS = 30
_LONGEST_WORD = 200


class Severity(enum.Enum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Rule:
    """One kind of mistake. Define it beside its check; `opsmith explain` finds it."""

    name: str
    explanation: str
    """Markdown. The first sentence is the summary."""
    example: str
    """YAML that breaks the rule."""
    severity: Severity = Severity.ERROR

    def at(self, span: Span, message: str, help: str) -> "Diagnostic":
        return Diagnostic(self, span, message, help)

    def mistake(self, span: Span, message: str, help: str) -> "Mistake":
        return Mistake(self.at(span, message, help))


@dataclass(frozen=True)
class Diagnostic:
    rule: Rule
    span: Span
    message: str
    help: str


class Mistake(Exception):
    """Abandons the piece of input being read; `with report:` records it."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message)
        self.diagnostic = diagnostic


OVER_LIMIT = Rule(
    "over-limit",
    """Something is larger, or nests deeper, than opsmith allows.

    The limits are far above real use. They keep a small file from taking a great deal
    of time or memory.""",
    f"- func: f(Tensor self) -> Tensor\n  doc: {'[' * 33}{']' * 33}",
)


class Failure(Exception):
    """The command cannot do its job, for a reason that has no place in the YAML."""

    def __init__(self, message: str, help: str) -> None:
        super().__init__(message)
        self.message = message
        self.help = help


class Report:
    """Collects diagnostics. As a context manager it records a Mistake and goes on."""

    def __init__(self) -> None:
        # Keyed, because YAML aliases make one written mistake appear many times.
        self._diagnostics: dict[Diagnostic, None] = {}
        self.error_count = 0

    def add(self, diagnostic: Diagnostic) -> None:
        self._diagnostics[diagnostic] = None
        self.error_count += diagnostic.rule.severity is Severity.ERROR

    def suggest(self, word: str, choices: Iterable[str], otherwise: str) -> str:
        """`did_you_mean`, for choices that grow with the file, as the mistakes may."""
        is_worthwhile = self.error_count < _MOST_SUGGESTIONS
        return did_you_mean(word, choices, otherwise) if is_worthwhile else otherwise

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """In reading order."""
        return sorted(
            self._diagnostics,
            key=lambda found: (found.span.source.name, *found.span[1:3]),
        )

    @property
    def errors(self) -> list[Diagnostic]:
        return [d for d in self.diagnostics if d.rule.severity is Severity.ERROR]

    def __enter__(self) -> None:
        return None

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if isinstance(error, Mistake):
            self.add(error.diagnostic)
        return isinstance(error, Mistake)


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Help for a misspelt word: the nearest choice, else `otherwise`, else all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    wanted = word[:_LONGEST_WORD].lower()
    nearest = difflib.get_close_matches(wanted, by_lower_case, n=1, cutoff=0.7)
    if nearest:
        return f"did you mean `{by_lower_case[nearest[0]]}`?"
    listed = ", ".join(f"`{choice}`" for choice in by_lower_case.values())
    return otherwise or f"use one of {listed}"
