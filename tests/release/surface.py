"""The public surface of the installed package, as plain data. As a script, it prints that.

`python tests/release/surface.py > tests/data/surface/<version>.json` pins a release.
"""

import argparse
import inspect
import json

import sb3_mujoco as sm
from sb3_mujoco import cli
from sb3_mujoco.algorithms.table import ALGORITHMS
from sb3_mujoco.cli.entry import _COMMANDS, _parser


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("sb3_mujoco")


def default_of(parameter):
    default = parameter.default
    if default is parameter.empty:
        return "required"
    return repr(default) if isinstance(default, int | float | str | tuple | None) else "an object"


def signature(function):
    """The names that may be given by position, in order, and each keyword's default."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return {
        "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
        "keywords": {
            p.name: default_of(p)
            for p in parameters
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        },
        "variadic": [p.kind.name for p in parameters if p.kind.name.startswith("VAR")],
    }


def constructor(cls):
    """With the arguments that `*args` and `**kwargs` hand on to the parents."""
    merged = {"positional": [], "keywords": {}, "variadic": []}
    takes_positional = True
    for parent in (parent for parent in cls.__mro__[:-1] if "__init__" in vars(parent)):
        own = signature(parent.__init__)
        merged["keywords"] = own["keywords"] | merged["keywords"]
        merged["positional"] += own["positional"] * takes_positional
        takes_positional &= "VAR_POSITIONAL" in own["variadic"]
        if "VAR_KEYWORD" not in own["variadic"]:
            break
    return merged


def describe_class(name, cls):
    found = {f"{name} is a {p.__name__}": {} for p in cls.__mro__[1:-1] if not is_ours(p)}
    found |= {
        f"{name} is a {p.__name__}": {} for p in cls.__mro__ if p.__name__ in sm.errors.__all__
    }
    if is_ours(cls.__init__):
        found[name] = constructor(cls)
    for field in getattr(cls, "model_fields", ()) or getattr(cls, "__dataclass_fields__", ()):
        found[f"{name}.{field}"] = {}
    for member in (member for member in dir(cls) if not member.startswith(("_", "model_"))):
        value = inspect.getattr_static(cls, member)
        is_own_method = inspect.isfunction(value) and is_ours(value)
        found[f"{name}.{member}"] = signature(value) if is_own_method else {}
    return found


def python_names():
    found = {}
    for module in (sm, sm.errors, sm.dmc2gym, cli):
        for short in module.__all__:
            name, thing = f"{module.__name__}.{short}", getattr(module, short)
            found[name] = signature(thing) if inspect.isfunction(thing) else {}
            found |= describe_class(name, thing) if inspect.isclass(thing) else {}
    return found


def flags():
    found = {f"--algo {name}": {} for name in ALGORITHMS}
    for command in _COMMANDS:
        for action in _parser(command)._actions:
            for flag in action.option_strings or [action.dest]:
                if not isinstance(action, argparse._HelpAction):
                    found[f"{command} {flag}"] = {"nargs": action.nargs}
                    found |= {f"{command} {flag} {choice}": {} for choice in action.choices or ()}
    return found


def surface():
    return dict(sorted({**python_names(), **flags()}.items()))


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in surface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
