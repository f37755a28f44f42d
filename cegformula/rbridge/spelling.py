"""Hints and formulas in R's spelling. Whatever stands in quotes is the user's, and is kept."""

from __future__ import annotations

import ast
import json
import re
from typing import Any

from cegformula.formula.tokens import scan

# Python's idiom and R's, where a rule would not do.
_PHRASES = {
    "cf.load(path, eval_env=0)": "ceg_load(path, env = environment())",
    "cf.load": "ceg_load",
    "in pandas with data.dropna(how='all')": "with data[rowSums(!is.na(data)) > 0, ]",
    ", or a numpy Generator": "",
    "('low',)": '"low"',
    "[a, b]": "c(a, b)",
    "maximum(a, b)": "pmax(a, b)",
    "a > b": "a / b",
    "with > or +": "with / or +",
    "'>' for": "'/' for",
    'with ">"': 'with "/"',
    "skiprows=": "skip=",
    "decimal=',', or else thousands=','": 'dec=","',
    "[...]": "c(...)",
}
_RENAMED = {"save": "ceg_save", "search": "ceg_search", "sample": "simulate", "params": "coef"}
_WORDS = {"True": "TRUE", "False": "FALSE", "None": "NULL", "dict": "named list", "tuple": "list"}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)"""
_FLAT = rf"\[(?:{_QUOTED}|[^][{{}}'\"`])*\]"
_PIECE = re.compile(
    "|".join(
        [
            rf"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})",
            _QUOTED,
            rf"(?<![\w\])])(?P<literal>{_FLAT}|\{{(?:{_QUOTED}|[^{{}}'\"`])*\}})",
            r"\b(?P<owner>res|model)\.(?P<member>[a-z_]+)(?P<bracket>\(\)?)?",
            r"\bcf\.(?=\w)(?P<package>)",
            rf"\b(?P<word>{'|'.join(_WORDS)})\b",
        ]
    )
)


def hint(message: str) -> str:
    """A message for an R user. Its indented lines show a formula with a caret, and stay."""
    lines = message.split("\n")
    return "\n".join(
        line if line.startswith("    ") else _PIECE.sub(_respell, line) for line in lines
    )


def printed(text: str) -> str:
    """An object's description, in which "see .summary()" names a member."""
    return re.sub(r"(?<=[;:] see )\.(\w+)(\(\))?", r"\1()", text)


def formula(text: str) -> str:
    """A formula that R can parse."""
    for token in reversed(scan(text)):
        if token.text == ">" and token.depth == 0:
            text = f"{text[: token.start]}/{text[token.end :]}"
    return _PIECE.sub(lambda m: _respell(m) if m["literal"] or m["word"] else m[0], text)


def _respell(match: re.Match[str]) -> str:
    if match["phrase"]:
        return _PHRASES[match[0]]
    if match["word"]:
        return _WORDS[match[0]]
    if match["owner"]:
        start = f"{_RENAMED.get(match['member'], match['member'])}({match['owner']}"
        return start + (", " if match["bracket"] == "(" else ")")
    if match["literal"]:
        try:
            return _literal(ast.literal_eval(match[0]))
        except (SyntaxError, TypeError, ValueError):
            return match[0]
    return "" if match["package"] is not None else match[0]


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_literal(str(key))} = {_literal(item)}" for key, item in value.items())
        return f"list({', '.join(pairs)})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_literal, value))})"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "..." if value is ... else _WORDS.get(repr(value), repr(value))
