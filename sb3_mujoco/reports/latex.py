"""scores.tex: the final scores as a table for `\\input`, which needs the package booktabs."""

import math
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from sb3_mujoco.reports.comparisons import Comparison
from sb3_mujoco.reports.grouping import Group, by_key, in_natural_order
from sb3_mujoco.reports.statistics import Estimate, mean_with_interval

_METHODS_ACROSS = 4
_ESCAPES = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After \\, they would be its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
}
_HEAD = r"""% Needs \usepackage{booktabs}. Put \input{scores} in a table environment.
% A cell is the mean final return of the finished seeds, with its 95% Student's t interval.
% IQM is the interquartile mean of the scaled returns, with its 95% interval.
% A cell is bold only if its interval lies above those of all other methods in its row.
"""
_OTHER_SIGN = r"""% Signs of other scripts need XeLaTeX or LuaLaTeX with a font for them, or
% the package CJKutf8. Plain pdfLaTeX shows their code points.
\providecommand{\othersign}[2]{%
  \ifdefined\Umathchar#1\else\ifdefined\CJK#1\else{\tiny[U+#2]}\fi\fi}
"""
_GREEK = """
    alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma
    tau upsilon phi chi psi omega
    A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega
""".split()
_GREEK_SIGNS = dict(
    zip(map(chr, [*range(0x3B1, 0x3CA), *range(0x391, 0x3AA)]), _GREEK, strict=True)
)
#: LaTeX's commands for Unicode's combining accents.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def scores_table(groups: Sequence[Group], comparison: Comparison | None) -> bytes:
    """Many methods give several tables, so that each fits across a page."""
    rows = {}
    for env, own in by_key((group for group in groups if group.finished), lambda g: g.env).items():
        returns = {g.method: np.array([r.returns[-1] for r in g.finished]) for g in own}
        rows[env] = _cells({method: mean_with_interval(x) for method, x in returns.items()})
    last = {}
    if comparison and len(comparison.scales) > 1:
        estimates = {row.method: row.iqm for row in comparison.aggregates}
        last[f"IQM of {len(comparison.scales)} tasks"] = _cells(estimates)
    methods = sorted({group.method for group in groups}, key=in_natural_order)
    starts = range(0, len(methods), _METHODS_ACROSS)
    tables = (_tabular(methods[start : start + _METHODS_ACROSS], rows, last) for start in starts)
    body = "\n\\medskip\n".join(tables)
    return (_HEAD + _OTHER_SIGN * ("\\othersign" in body) + body).encode()


def _cells(estimates: Mapping[str, Estimate]) -> dict[str, str]:
    largest = max(abs(float(each.value)) for each in estimates.values())
    digits = 0 if largest >= 100 else 1 if largest >= 10 else 2
    cells = {}
    for method, (value, low, high) in estimates.items():
        rivals = [each.high for name, each in estimates.items() if name != method]
        is_best = bool(rivals) and all(low > rival for rival in rivals)  # never true of NaN
        number = f"{value:.{digits}f}"
        cells[method] = f"$\\mathbf{{{number}}}$" if is_best else f"${number}$"
        if not math.isnan(low):
            cells[method] += f" {{\\scriptsize $[{low:.{digits}f}, {high:.{digits}f}]$}}"
    return cells


def _tabular(methods: Sequence[str], *parts: Mapping[str, Mapping[str, str]]) -> str:
    headings = ("\\\\".join(map(_escaped, method.split(", "))) for method in methods)
    lines = [f"\\begin{{tabular}}{{l{'r' * len(methods)}}}", "\\toprule"]
    lines.append(_line(["task", *(f"\\shortstack[r]{{{heading}}}" for heading in headings)]))
    for rows in filter(None, parts):
        lines.append("\\midrule")
        for name, cells in rows.items():
            lines.append(_line([_escaped(name), *(cells.get(each, "--") for each in methods)]))
    return "\n".join([*lines, "\\bottomrule", "\\end{tabular}", ""])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + " \\\\"


def _escaped(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).split()
    return "".join(_ESCAPES.get(sign) or _typeset(sign) for sign in " ".join(words))


def _typeset(sign: str) -> str:
    """pdfLaTeX stops at a letter that it has no font for."""
    if (sign.isascii() and sign.isprintable()) or sign in "àáâäçèéêëíîïñóôöúûüÄÉÖÜßæÆøØłŁœŒ":
        return sign
    if name := _GREEK_SIGNS.get(sign):
        return f"$\\{name}$" if len(name) > 1 else name
    letter, *accents = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return f"\\othersign{{{sign if sign.isprintable() else ''}}}{{{ord(sign):04X}}}"
