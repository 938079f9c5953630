"""`[tool.opsmith]` of the nearest `pyproject.toml`."""

import datetime
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opsmith.compat.waivers import Waiver
from opsmith.diagnostics import Failure, Source, Span, did_you_mean

ABIS = ("aten",)


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    yaml: tuple[Path, ...] = (Path("native_functions.yaml"),)
    namespace: str | None = None
    out: Path = Path("generated")
    abi: str = "aten"
    waivers: tuple[Waiver, ...] = ()
    package: str | None = None
    kernels: Path = Path("csrc")
    stubs: Path | None = None
    ignore: tuple[str, ...] = ()


def find_settings(*starts: Path) -> Settings:
    """The settings nearest to the first of the folders that has any."""
    for start in starts:
        start = start.absolute()
        files = (folder / "pyproject.toml" for folder in (start, *start.parents))
        for file in filter(Path.is_file, files):
            file = Path(os.path.relpath(file))
            try:
                source = Source(str(file), file.read_text(encoding="utf-8-sig"))
            except (OSError, ValueError) as error:
                raise Failure(f"cannot read {file}: {error}", "mend the file") from None
            if (table := _table(source)) is not None:
                return _read(file, source, table)
    return Settings()


def recorded_settings(file: Path, source: Source) -> Settings | None:
    """Which library an earlier text of `file` described. Other keys may be retired."""
    table = _table(source)
    if table is None:
        return None
    kept = [key for key in table if key in ("yaml", "namespace")]
    return _read(file, source, {key: table[key] for key in kept})


def _table(source: Source) -> dict[str, Any] | None:
    try:
        tools = tomllib.loads(source.text).get("tool")
    except ValueError as error:
        raise Failure(f"cannot read {source.name}: {error}", "mend the file") from None
    table = tools.get("opsmith") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        message = f"{source.name}: `tool.opsmith` is no table"
        raise Failure(message, "write `[tool.opsmith]`")
    return table


def _text(where: object, key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise Failure(f"{where}: `{key}` must be text", f'write `{key} = "..."`')
    return value


def _check_keys(where: object, table: dict[str, Any], *known: str) -> None:
    for key in table:
        if key not in known:
            raise Failure(f"{where}: unknown setting `{key}`", did_you_mean(key, known))


def _read(file: Path, source: Source, table: dict[str, Any]) -> Settings:
    def text(key: str, value: object) -> str:
        return _text(source.name, key, value)

    _check_keys(
        source.name,
        table,
        "yaml",
        "namespace",
        "out",
        "abi",
        "waivers",
        *("package", "kernels", "stubs", "ignore"),
    )
    abi = text("abi", table.get("abi", Settings.abi))
    if abi not in ABIS:
        raise Failure(f"{file}: unknown `abi` `{abi}`", did_you_mean(abi, ABIS))
    ignored = table.get("ignore", [])
    ignored = ignored if isinstance(ignored, list) else [ignored]
    names = table.get("yaml", "native_functions.yaml")
    names = names if isinstance(names, list) and names else [names]
    return Settings(
        file,
        tuple(file.parent / text("yaml", name) for name in names),
        text("namespace", table["namespace"]) if "namespace" in table else None,
        file.parent / text("out", table.get("out", "generated")),
        abi,
        tuple(_waivers(source, table.get("waivers", []))),
        text("package", table["package"]) if "package" in table else None,
        file.parent / text("kernels", table.get("kernels", "csrc")),
        file.parent / text("stubs", table["stubs"]) if "stubs" in table else None,
        tuple(text("ignore", item) for item in ignored),
    )


def _waivers(source: Source, tables: object) -> Iterator[Waiver]:
    if not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        message = f"{source.name}: `waivers` must be a list of tables"
        raise Failure(message, "start each with `[[tool.opsmith.waivers]]`")
    places = _waiver_places(source, len(tables))
    for table, span in zip(tables, places, strict=True):
        texts = "rule", "operator", "reason"
        _check_keys(span, table, *texts, "expires")
        for key in texts:
            if key not in table:
                raise Failure(f"{span}: a waiver needs `{key}`", f'add `{key} = "..."`')
        rule, operator, reason = (_text(span, key, table[key]) for key in texts)
        yield Waiver(rule, operator, reason, _date(span, table.get("expires")), span)


def _waiver_places(source: Source, count: int) -> list[Span]:
    """TOML's reader keeps no positions, so this looks for how a waiver starts."""
    for start in (r"\s*\[\[.*\bwaivers\b", r"[^#]*\{.*\boperator\s*="):
        numbered = enumerate(source.lines, 1)
        lines = [number for number, line in numbered if re.match(start, line)]
        if len(lines) == count:
            return [Span(source, line, 1, line, 1) for line in lines]
    return [Span(source, 1, 1, 1, 1)] * count


def _date(where: Span, value: object) -> datetime.date | None:
    try:
        return None if value is None else datetime.date.fromisoformat(str(value))
    except ValueError:
        message = f"{where}: `expires` must be a date"
        raise Failure(message, "write it as in `expires = 2030-01-31`") from None
