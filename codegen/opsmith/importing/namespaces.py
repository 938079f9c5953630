"""Gives the library's own namespace to what was found without one of its own."""

import re
from dataclasses import replace

from opsmith.importing.found import Found, Problem, operator_in

_EXTENSION_NAME = "TORCH_EXTENSION_NAME"
_MACRO = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")


def settle_namespaces(found: Found, own: str) -> Found:
    """A macro that the build defines stands for `own`, which may be empty."""
    written = dict.fromkeys(each.namespace for each in found.definitions)
    real = {own, *(d.namespace for d in found.definitions if isinstance(d.place, str))}
    macros = [name for name in written if _MACRO.fullmatch(name) and name not in real]
    uses_extension_name = any(_EXTENSION_NAME in name for name in written)
    macro = _EXTENSION_NAME if uses_extension_name else "".join(macros[:1])

    def settled(namespace: str) -> str:
        if namespace in ("", macro):
            return own
        return namespace.replace(macro, own) if macro and own else namespace

    result = Found(remarks=[*found.remarks])
    if macro:
        remark = f'The namespace is a macro: set `namespace_macro = "{macro}"`.'
        result.remarks.append(remark)
    result.implementations = [
        replace(each, namespace=settled(each.namespace))
        for each in found.implementations
    ]
    result.problems = [
        replace(each, namespace=settled(each.namespace)) for each in found.problems
    ]
    for definition in found.definitions:
        namespace = settled(definition.namespace)
        if namespace in macros or _EXTENSION_NAME in namespace:
            unknown = _EXTENSION_NAME if _EXTENSION_NAME in namespace else namespace
            result.problems.append(
                Problem(
                    definition.place,
                    f"its namespace depends on the macro `{unknown}`",
                    f"pass -D {unknown}=NAME",
                    *operator_in(definition.schema, namespace),
                )
            )
        else:
            result.definitions.append(replace(definition, namespace=namespace))
    return result
