"""Random operators, random changes to them, and calls of them."""

import copy
import itertools
from dataclasses import dataclass, field

# What people pass for each type, and the defaults that it may have.
ONE_ELEMENT = "torch.tensor(7)"
TYPES = {
    "Tensor": (["x", ONE_ELEMENT], []),
    "Tensor?": (["x", ONE_ELEMENT, "None"], ["None"]),
    "int": (["7"], ["3", "4"]),
    "int?": (["7", "None"], ["3", "None"]),
    "SymInt": (["7"], ["3", "4"]),
    "float": (["7.5", "7"], ["3.0", "4.5"]),
    "float?": (["7.5", "7", "None"], ["3.0", "None"]),
    "bool": (["True", "False"], ["True", "False"]),
    "Scalar": (["7", "7.5", "True", "7j"], ["3", "4.5"]),
    "str": (["'mean'", "'cpu'"], ["'a'", "'b'"]),
    "Device": (["torch.device('cpu')", "'cpu'"], []),
    "ScalarType": (["torch.float64"], ["long"]),
    "MemoryFormat": (["torch.channels_last"], ["contiguous_format"]),
    "int[]": (["[7, 8]", "[7, 8, 9]"], ["[]", "[3, 3]"]),
    "int[1]": (["[7]", "7"], ["3", "[4]"]),
    "int[2]": (["[7, 8]", "7"], ["3", "[3, 3]", "[3, 4]"]),
    "int[2]?": (["[7, 8]", "7", "None"], ["None"]),
    "int[3]": (["[7, 8, 9]", "7"], ["3"]),
    "SymInt[]": (["[7, 8]", "[7, 8, 9]"], ["[]"]),
    "SymInt[2]": (["[7, 8]", "7"], ["3"]),
    "float[]": (["[7.5, 8.5]", "[7, 8]"], []),
    "Tensor[]": (["[x, x]", f"[{ONE_ELEMENT}, {ONE_ELEMENT}]"], []),
    "Tensor?[]": (["[x, x]", "[x, None]"], []),
}
NUMBERS = ("int", "int?", "SymInt", "float", "float?", "Scalar")
# TorchScript has these only by conversion, which `compat` does not protect.
CONVERTED_BY_SCRIPT = {("Scalar", "True"), ("Device", "'cpu'")}

_identities = itertools.count()


@dataclass
class Parameter:
    name: str
    type: str
    default: str | None = None
    keyword_only: bool = False
    identity: int = field(default_factory=_identities.__next__)

    def __str__(self):
        default = "" if self.default is None else f"={self.default}"
        return f"{self.type} {self.name}{default}"


@dataclass
class Overload:
    """`identity` stands for the kernel, and stays through every change."""

    name: str
    parameters: list[Parameter]
    returns: list[str] = field(default_factory=lambda: ["first", "second"])
    first_argument: str = "Tensor"
    backend: str = "CPU"
    identity: int = field(default_factory=_identities.__next__)

    @property
    def schema(self):
        parts = [str(p) for p in self.parameters if not p.keyword_only]
        if keywords := [str(p) for p in self.parameters if p.keyword_only]:
            parts += ["*", *keywords]
        returns = [f"Tensor {name}" for name in self.returns]
        if self.first_argument == "Tensor(a)":
            returns[0] = f"Tensor(a) {self.returns[0]}"
        arguments = ", ".join([f"{self.first_argument} x", *parts])
        return f"{self.name}({arguments}) -> ({', '.join(returns)})"

    @property
    def entry(self):
        return {"func": self.schema, "dispatch": {self.backend: "k", "Meta": "m"}}


def _parameter(random, taken):
    type = random.choice([*TYPES, *NUMBERS, "Tensor", "Tensor"])
    name = random.choice([name for name in "abcdefgh" if name not in taken][:2])
    default = random.choice([None, None, *TYPES[type][1]])
    return Parameter(name, type, default, random.random() < 0.2)


def _overload(random, library):
    names = {"f", "f.p", "f.q", "f.r", "f.s", "f.t"} - {o.name for o in library}
    parameters = []
    for _ in range(random.choice([1, 1, 2, 2, 3])):
        parameters.append(_parameter(random, [p.name for p in parameters]))
    parameters.sort(key=lambda p: (p.keyword_only, p.default is not None))
    return Overload(random.choice(sorted(names)), parameters)


def _retype(random, parameter):
    parameter.type = random.choice(list(TYPES))
    if parameter.default not in TYPES[parameter.type][1]:
        parameter.default = random.choice([None, *TYPES[parameter.type][1]])


def _change_library(random, library, overload):
    fresh, place = _overload(random, library), random.randrange(len(library) + 1)
    match random.choice(["add", "vary", "vary", "vary", "remove", "rename", "move"]):
        case "add":
            library.insert(place, fresh)
        case "vary":
            fresh.parameters = copy.deepcopy(overload.parameters)
            for parameter in random.sample(fresh.parameters, bool(fresh.parameters)):
                _retype(random, parameter)
            library.insert(place, fresh)
        case "remove":
            library.remove(overload)
        case "rename":
            overload.name = fresh.name
        case "move":
            library.remove(overload)
            library.insert(place, overload)


def _change_parameters(random, parameters):
    fresh = _parameter(random, [p.name for p in parameters])
    chosen = random.choice(parameters or [fresh])
    ways = ["add", "add", "remove", "rename", "type", "type", "type", "default", "star"]
    match random.choice([*ways, "default", "swap"]):
        case "add":
            parameters.insert(random.randrange(len(parameters) + 1), fresh)
        case "remove":
            parameters[:] = [p for p in parameters if p is not chosen]
        case "rename":
            chosen.name = fresh.name
        case "type":
            _retype(random, chosen)
        case "default":
            chosen.default = random.choice([None, *TYPES[chosen.type][1]])
        case "star":
            chosen.keyword_only = not chosen.keyword_only
        case "swap":
            parameters.reverse()
    parameters.sort(key=lambda p: p.keyword_only)


def _change_behaviour(random, overload):
    match random.choice(["more", "swap", "write", "view", "backend"]):
        case "more":
            overload.returns.append(f"extra{len(overload.returns)}")
        case "swap":
            overload.returns.reverse()
        case "write":
            overload.first_argument = "Tensor(a!)"
        case "view":
            overload.first_argument = "Tensor(a)"
        case "backend":
            overload.backend = "CUDA"


def _change(random, library):
    overload, kind = random.choice(library), random.random()
    if kind < 0.4:
        _change_library(random, library, overload)
    elif kind < 0.88:
        _change_parameters(random, overload.parameters)
    else:
        _change_behaviour(random, overload)


def _is_valid(overload):
    defaults = [
        p.default is not None for p in overload.parameters if not p.keyword_only
    ]
    return defaults == sorted(defaults)


def random_change(random):
    """An old library, and a new one that differs from it in a step or two."""
    while True:
        old = []
        for _ in range(random.choice([1, 1, 2, 3])):
            old.append(_overload(random, old))
        new = copy.deepcopy(old)
        for _ in range(random.choice([1, 1, 1, 2])):
            if new:
                _change(random, new)
        if new != old and all(map(_is_valid, new)):
            return old, new


@dataclass
class Call:
    values: list[tuple[Parameter, str]]
    positional: int

    def __str__(self):
        parts = (
            value if index < self.positional else f"{parameter.name}={value}"
            for index, (parameter, value) in enumerate(self.values)
        )
        return f"({', '.join(['x', *parts])})"


def calls_of(overload, random, limit):
    """Calls with the values above, and with a one-element tensor for a number."""
    choices = [
        [(p, value) for value in TYPES[p.type][0] + [ONE_ELEMENT] * (p.type in NUMBERS)]
        + [None] * (p.default is not None)
        for p in overload.parameters
    ]
    calls = []
    for chosen in itertools.product(*choices):
        in_reach = itertools.takewhile(lambda c: c and not c[0].keyword_only, chosen)
        values = list(filter(None, chosen))
        calls += [Call(values, count) for count in range(len(list(in_reach)) + 1)]
    return random.sample(calls, min(limit, len(calls)))
