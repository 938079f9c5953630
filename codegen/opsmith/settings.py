"""`[tool.opsmith]` of the nearest `pyproject.toml`."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opsmith.diagnostics import Failure, did_you_mean

ABIS = ("aten",)


@dataclass(frozen=True)
class Settings:
    file: Path | None = None
    yaml: tuple[Path, ...] = (Path("native_functions.yaml"),)
    namespace: str | None = None
    out: Path = Path("generated")
    abi: str = "aten"


def find_settings(*starts: Path) -> Settings:
    """The settings nearest to the first of the folders that has any."""
    for start in starts:
        start = start.absolute()
        files = (folder / "pyproject.toml" for folder in (start, *start.parents))
        for file in filter(Path.is_file, files):
            if (table := _table(file)) is not None:
                return _read(Path(os.path.relpath(file)), table)
    return Settings()


def _table(file: Path) -> dict[str, Any] | None:
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool")
    except (OSError, ValueError) as error:
        raise Failure(f"cannot read {file}: {error}", "mend the file") from None
    table = tools.get("opsmith") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise Failure(f"{file}: `tool.opsmith` is no table", "write `[tool.opsmith]`")
    return table


def _read(file: Path, table: dict[str, Any]) -> Settings:
    def text(key: str, value: object) -> str:
        if not isinstance(value, str) or not value or "\0" in value:
            raise Failure(f"{file}: `{key}` must be text", f'write `{key} = "..."`')
        return value

    known = ("yaml", "namespace", "out", "abi")
    for key in table:
        if key not in known:
            raise Failure(f"{file}: unknown setting `{key}`", did_you_mean(key, known))
    abi = text("abi", table.get("abi", Settings.abi))
    if abi not in ABIS:
        raise Failure(f"{file}: unknown `abi` `{abi}`", did_you_mean(abi, ABIS))
    names = table.get("yaml", "native_functions.yaml")
    names = names if isinstance(names, list) and names else [names]
    return Settings(
        file,
        tuple(file.parent / text("yaml", name) for name in names),
        text("namespace", table["namespace"]) if "namespace" in table else None,
        file.parent / text("out", table.get("out", "generated")),
        abi,
    )
