"""Decides what becomes of each module. Nothing here changes the model."""

from torch import nn
from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

from ..nn import _torch_layer
from ..nn._float_layer import own_type
from ..nn._layer import Layer
from ..nn._scheme import TABLE_DTYPES, Scheme
from .request import LAYERS, Choice, Key, Rank, Request, naming, spell, twin_of
from .step import Step
from .ties import keep_ties


def make_plan(model: nn.Module, request: Request) -> list[Step]:
    """A step for each module, once however many names it has, in the model's order."""
    found: dict[int, Step] = {}
    _walk("", model, Choice(), request, found)
    steps = list(found.values())
    for step in steps:
        with naming(step.failure):
            _decide(step, request)
    keep_ties(steps)
    if not request.is_default:
        for key in request.schemes:
            _check_effect(key, request, steps)
    return steps


def _walk(
    name: str,
    module: nn.Module,
    parent: Choice,
    request: Request,
    found: dict[int, Step],
) -> None:
    choice = request.choose(name, module, parent)
    step = found.setdefault(id(module), Step(module, choice))
    step.names.append(name)
    if choice.rank > step.choice.rank:
        step.choice = choice
    elif choice.rank == step.choice.rank and choice != step.choice and twin_of(module):
        raise ValueError(
            f"{step.name!r} and {name!r} are one module, but qconfig_spec asks for "
            f"{step.choice.scheme} and for {choice.scheme}"
        )
    is_replaced_whole = choice.scheme and not twin_of(module) and request.target(module)
    if is_replaced_whole or step.is_from_torch:
        return
    for child_name, child in module._modules.items():
        if child is not None and child_name != "parametrizations":
            path = f"{name}.{child_name}" if name else child_name
            _walk(path, child, choice, request, found)


def _decide(step: Step, request: Request) -> None:
    module, scheme = step.module, step.choice.scheme
    target = request.target(module)
    if isinstance(module, Layer):
        step.note = f"already converted to {module.weight_dtype}"
        if (
            scheme
            and step.choice.rank == Rank.ITSELF
            and not _has_dtype(module, scheme)
        ):
            raise ValueError(f"it is {step.note}, so it cannot become {scheme}")
    elif target is None and twin_of(module) is None:
        step.note = "qops has no quantized form of it"
    elif scheme is None:
        step.note = "not selected"
    elif target is None:
        step.note = "mapping does not have its type"
        is_asked = step.choice.rank == Rank.FAMILY and not request.is_default
        if is_asked or step.choice.rank == Rank.ITSELF:
            raise ValueError(step.note)
    elif _torch_layer.is_from_torch_ao(target):
        raise ValueError(
            f"mapping asks for {target.__module__}.{target.__name__}, which qops has "
            "nothing like"
        )
    elif not issubclass(target, Layer):
        step.target, step.scheme = target, scheme
    else:
        _decide_layer(step, target, request)


def _has_dtype(layer: Layer, scheme: Scheme) -> bool:
    return layer.weight_dtype in (scheme.dtype, layer._fitted(scheme).dtype)


def _decide_layer(step: Step, target: type[Layer], request: Request) -> None:
    module, scheme, rank = step.module, step.choice.scheme, step.choice.rank
    assert scheme is not None
    if twin_of(module) is not target._twin:
        raise TypeError(
            f"mapping asks for {target.__name__}, which is made only from "
            f"torch.nn.{target._twin.__name__}"
        )
    if rank == Rank.PARENT and (scheme.dtype in TABLE_DTYPES) != step.is_table:
        step.note = f"{scheme.dtype} on a parent does not select it"
        return
    if step.is_from_torch:
        step.target, step.note = target, "keeps torch's codes"
        if twin_of(module) is nn.EmbeddingBag and module.mode != "sum":
            step.note += f", but follows mode={module.mode!r} where torch summed"
        step.scheme = None if request.takes_any_dtype else target._fitted(scheme)
        return
    scheme = target._fitted(scheme)
    is_mapped = own_type(module) in (request.mapping or {})
    if isinstance(module, NonDynamicallyQuantizableLinear) and rank < Rank.ITSELF:
        step.leave("MultiheadAttention reads its weight and never calls it")
    elif obstacle := target._obstacle(
        module, is_vouched_for=is_mapped and own_type(module) is not target._twin
    ):
        step.leave(obstacle)
    else:
        step.target, step.scheme = target, scheme


def _check_effect(key: Key, request: Request, steps: list[Step]) -> None:
    """Refuses a key that picks out modules, but decides nothing in them."""
    matches = [s for s in steps if key in s.names or key is own_type(s.module)]
    if not matches and isinstance(key, type) and key not in LAYERS:
        for step in steps:
            if isinstance(step.module, key):
                raise ValueError(
                    f"{spell(key)} in qconfig_spec would have no effect: it is only a "
                    f"base of the model's types, such as {type(step.module).__name__}"
                )
    if not matches or any(step.target or twin_of(step.module) for step in matches):
        return
    within = {id(module) for step in matches for module in step.module.modules()}
    layers = [
        step
        for step in steps
        if id(step.module) in within and (step.target or twin_of(step.module))
    ]
    scheme = request.schemes[key]
    following = [step for step in layers if step.choice.scheme == scheme]
    if layers and not following:
        raise ValueError(
            f"{spell(key)} in qconfig_spec would have no effect: every layer in it, "
            f"such as {layers[0].name!r}, has a closer entry, by its own name or type"
        )
    if scheme and not any(s.target or isinstance(s.module, Layer) for s in following):
        why = (
            f"{following[0].name!r} stays as it is: {following[0].note}"
            if following
            else f"qops has no quantized {own_type(matches[0].module).__name__}"
        )
        raise ValueError(
            f"qconfig_spec asks for {spell(key)}, but nothing in it can be converted "
            f"({why})"
        )
