"""Source positions, and mistakes as data."""

from opsmith.diagnostics.report import (
    OVER_LIMIT,
    Diagnostic,
    Failure,
    Mistake,
    Report,
    Rule,
    Severity,
    did_you_mean,
)
from opsmith.diagnostics.source import Source, Span, Text

__all__ = [
    "OVER_LIMIT",
    "Diagnostic",
    "Failure",
    "Mistake",
    "Report",
    "Rule",
    "Severity",
    "Source",
    "Span",
    "Text",
    "did_you_mean",
]
