"""`[tool.opsmith]` of the nearest `pyproject.toml`."""

import datetime
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opsmith.compat.waivers import Waiver
from opsmith.diagnostics import Failure, Source, Span, did_you_mean
from opsmith.lower.target import Bindings
from opsmith.model import Abi
from opsmith.read.preprocessor import HEADER, quoted
from opsmith.schema.names import is_cpp_identifier

ABIS = tuple(map(str, Abi))
_KEYS = (
    *("yaml", "namespace", "out", "abi", "bindings", "namespace_macro"),
    *("config_header", "package", "kernels", "stubs", "ignore", "waivers"),
)


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    yaml: tuple[Path, ...] = (Path("native_functions.yaml"),)
    namespace: str | None = None
    out: Path = Path("generated")
    abi: Abi = Abi.ATEN
    bindings: Bindings | None = None
    """None for the best that the ABI has."""
    bindings_place: str = ""
    namespace_macro: str = ""
    config_header: str = ""
    waivers: tuple[Waiver, ...] = ()
    package: str | None = None
    kernels: Path = Path("csrc")
    stubs: Path | None = None
    ignore: tuple[str, ...] = ()

    def chosen_bindings(self) -> Bindings:
        if self.bindings is Bindings.ONLY:
            for key in ("namespace_macro", "config_header"):
                if getattr(self, key):
                    message = f"{self.bindings_place}: there is no C++ for `{key}`"
                    raise Failure(message, "remove one of the two settings")
        if self.abi is Abi.ATEN:
            return self.bindings or Bindings.PYBIND11
        if self.bindings is Bindings.PYBIND11:
            message = f"{self.bindings_place}: the stable ABI has no pybind11 casters"
            raise Failure(message, 'write `bindings = "none"`, or set `abi = "aten"`')
        return self.bindings or Bindings.NONE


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

    def optional(key: str) -> str | None:
        return text(key, table[key]) if key in table else None

    def choice(key: str, choices: Iterable[str]) -> str | None:
        if (value := optional(key)) is not None and value not in [*choices]:
            message = f"{_place(source, key)}: unknown `{key}` `{value}`"
            raise Failure(message, did_you_mean(value, choices))
        return value

    def word(key: str, is_valid: Callable[[str], object], example: str) -> str:
        if (value := optional(key)) is not None and not is_valid(value):
            message = f"{_place(source, key)}: `{key}` cannot be `{value}`"
            raise Failure(message, f'write it as in `{key} = "{example}"`')
        return value or ""

    _check_keys(source.name, table, *_KEYS)
    ignored = table.get("ignore", [])
    ignored = ignored if isinstance(ignored, list) else [ignored]
    names = table.get("yaml", "native_functions.yaml")
    names = names if isinstance(names, list) and names else [names]
    bindings, stubs = choice("bindings", Bindings), optional("stubs")
    header = word("config_header", HEADER.fullmatch, "config.h")
    return Settings(
        file=file,
        yaml=tuple(file.parent / text("yaml", name) for name in names),
        namespace=optional("namespace"),
        out=file.parent / (optional("out") or Settings.out),
        abi=Abi(choice("abi", Abi) or Settings.abi),
        bindings=Bindings(bindings) if bindings else None,
        bindings_place=_place(source, "bindings"),
        namespace_macro=word("namespace_macro", is_cpp_identifier, "MY_NAMESPACE"),
        config_header=header and quoted(header),
        waivers=tuple(_waivers(source, table.get("waivers", []))),
        package=optional("package"),
        kernels=file.parent / (optional("kernels") or Settings.kernels),
        stubs=file.parent / stubs if stubs else None,
        ignore=tuple(text("ignore", item) for item in ignored),
    )


def _place(source: Source, key: str) -> str:
    """TOML's reader keeps no positions, so this looks for the line."""
    is_ours = False
    for number, line in enumerate(source.lines, 1):
        is_ours |= "opsmith" in line and line.lstrip().startswith("[")
        if is_ours and re.match(rf"\s*{key}\s*=", line):
            return f"{source.name}:{number}"
    return source.name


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
