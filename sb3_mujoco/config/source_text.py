"""What the text of a Python file says: what it imports, what it reads, and what it means."""

import ast
import functools
import importlib.util
import re
from collections.abc import Iterator
from contextlib import suppress

_READERS = (
    "genfromtxt",
    "imread",
    "load",
    "loadtxt",
    "open",
    "read_bytes",
    "read_csv",
    "read_text",
)
_WRITERS = re.compile(r"(im)?(save|write)|dump|to_csv")
_MODE_FOR_WRITING = re.compile(r"[rbt]*[wax+][bt+]*")
_FOR_LEARNING = re.compile(r"(Callback|Algorithm|Policy|Buffer|SAC|PPO|TD3|DDPG|TQC|XQC)$")


def parsed(text: bytes) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # It is being edited. Its hash tells that it has changed.
        return ast.Module([], [])


@functools.lru_cache(1024)
def imported_by(text: bytes, package: str) -> list[str]:
    """Wherever the statement stands, and whether or not it has run. Packages count too."""
    names = []
    for node in ast.walk(parsed(text)):
        with suppress(ImportError):  # A relative name outside of a package.
            match node:
                case ast.Import(aliases):
                    names += [alias.name for alias in aliases]
                case ast.ImportFrom(module, aliases, level):
                    base = importlib.util.resolve_name("." * level + (module or ""), package)
                    names += [f"{base}.{alias.name}" for alias in aliases]
                case ast.Call(function, [ast.Constant(str(name)), *_]):
                    if _last_name(function) in ("import_module", "__import__"):
                        names.append(importlib.util.resolve_name(name, package))
    paths = (name.split(".") for name in names)
    return list(dict.fromkeys(".".join(x[: n + 1]) for x in paths for n in range(len(x))))


@functools.lru_cache(1024)
def read_by(text: bytes) -> list[str]:
    """The texts in calls such as `np.load`, unless the file also writes to them."""
    read, written = set[str](), set[str]()
    for call in (node for node in ast.walk(parsed(text)) if isinstance(node, ast.Call)):
        name, texts = _last_name(call.func), list(texts_in(call))
        if _WRITERS.match(name) or (
            name == "open" and any(map(_MODE_FOR_WRITING.fullmatch, texts))
        ):
            written.update(texts)
        elif name in _READERS:
            read.update(texts)
    return sorted(read - written)


def texts_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def as_a_task(text: bytes) -> str:
    """Without comments, docstrings, callbacks, algorithms, and what only a script runs."""
    tree = parsed(text)
    tree.body = [node for node in tree.body if not _is_for_learning(node)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            del node.body[0]
    return ast.unparse(tree)


def _is_for_learning(node: ast.stmt) -> bool:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"))) | ast.FunctionDef("main"):
            return True
        case ast.ClassDef(bases=bases):
            return any(_FOR_LEARNING.search(_last_name(base)) for base in bases)
    return False


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")
