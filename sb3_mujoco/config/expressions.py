"""RL Zoo's Python-style values, such as "dict(net_arch=[64, 64])", read without running them."""

import ast
import math
import operator

from sb3_mujoco.config.imports import class_path
from sb3_mujoco.errors import ConfigError

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_YAML_WORDS = {"true": True, "false": False, "null": None}
_CLASS_KEY_ENDINGS = ("_class", "_fn")
_MAX_LIST_LENGTH = 1000


def looks_like_dict(text: str) -> bool:
    return text.lstrip().startswith(("dict(", "{"))


def parse_expression(text: str) -> object:
    """Plain data from literals, `dict(...)`, `int(...)`, `float(...)` and simple arithmetic.

    A class is allowed under a key such as `activation_fn`, and comes back as its dotted path.
    """
    try:
        return _value(ast.parse(text.strip(), mode="eval").body, key="")
    except ConfigError:
        raise
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise ConfigError(f"cannot read {text.strip()[:80]!r}: {reason}.") from None


def _value(node: ast.expr, key: str) -> object:
    match node:
        case ast.Constant(value=None | bool() | int() | float() | str() as value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, key) for item in items]
        case ast.Dict(keys=keys, values=values) if all(isinstance(k, ast.Constant) for k in keys):
            return _mapping([_value(k, "") for k in keys if k], values)
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=pairs) if all(
            pair.arg for pair in pairs
        ):
            return _mapping([pair.arg for pair in pairs], [pair.value for pair in pairs])
        case ast.Call(func=ast.Name(id="int" | "float" as name), args=[argument], keywords=[]):
            number = _value(argument, key)
            if isinstance(number, int | float | str):
                return int(number) if name == "int" else float(number)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _number(operand) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp():
            return _arithmetic(node)
        case ast.Name(id=word) if word in _YAML_WORDS:
            return _YAML_WORDS[word]
        case ast.Name() | ast.Attribute() if key.endswith(_CLASS_KEY_ENDINGS):
            if all(part.isidentifier() for part in ast.unparse(node).split(".")):
                return class_path(ast.unparse(node))
    raise _refusal(node)


def _mapping(keys: list[object], nodes: list[ast.expr]) -> dict[object, object]:
    mapping: dict[object, object] = {}
    for key, node in zip(keys, nodes, strict=True):
        value = _value(node, str(key))
        if mapping.setdefault(key, value) != value:
            raise ConfigError(f"'{key}' is given twice with different values. Keep one.")
    return mapping


def _arithmetic(node: ast.BinOp) -> object:
    if isinstance(node.left, ast.List) and isinstance(node.op, ast.Mult):  # [256] * 3
        items, count = [_number(item) for item in node.left.elts], _number(node.right)
        if isinstance(count, int) and len(items) * count <= _MAX_LIST_LENGTH:
            return items * count
    elif isinstance(node.op, ast.Pow):  # Through floats, which overflow instead of growing.
        base, exponent = _number(node.left), _number(node.right)
        power = math.pow(base, exponent)
        return int(power) if isinstance(base, int) and power.is_integer() else power
    elif type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_number(node.left), _number(node.right))
    raise _refusal(node)


def _number(node: ast.expr) -> float:
    value = _value(node, key="")
    if not isinstance(value, int | float):
        raise _refusal(node)
    return value


def _refusal(node: ast.expr) -> ConfigError:
    return ConfigError(
        f"`{ast.unparse(node)[:80]}` is not plain data, and configs are never run as code. "
        "Use numbers, quoted text, lists and dict(...)."
    )
