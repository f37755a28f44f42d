"""Values that may not be data: codes such as "." and -9, and misspellings.

Those that surely are not get a refusal, which C() overrules, and the doubtful ones a warning.
"""

from __future__ import annotations

import ast
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from cegformula.data.notes import Notes
from cegformula.data.plan import Plan
from cegformula.data.reading import Columns, Reader
from cegformula.data.values import as_number, in_order, tidy
from cegformula.errors import CEGError, DataError, listing
from cegformula.formula.conditions import compared
from cegformula.formula.expression import Expression
from cegformula.formula.terms import Term, Variable
from cegformula.formula.tokens import quote

_NUMBERS = re.compile(r"-[1-9]|9|-?(9{2,}[6-9]?|9[78]|8{2,}|7{2,})|99+\.9+")
_SYMBOLS = re.compile(r"\.[a-z]?|\?+|#[A-Z/0]+[!?]|#N/A")
# "unknown" may be an answer, and "-" the opposite of "+".
_WORDS = re.compile(
    _SYMBOLS.pattern + r"|[-–—]+|unknown|unk|not known|n/a|refused|don.?t know", re.IGNORECASE
)
_GENOTYPE = re.compile(r"((\w)/?\2)+", re.IGNORECASE)
_BETWEEN_NUMERALS = re.compile(r"(?<![^\W\d])([iv]+[abc]?) ?[-/,&] ?(?=[iv]+[abc]?\b)")
_R_TEXT = r'"[^"]*"'
# A real count is now and then 9, 77 or 88 and far above the rest, and a real score -1 or -2.
_LEAST_SURE_CODE, _LEAST_SURE_GAP = 97, 9

Extremes = Callable[[str, Sequence[float]], tuple[float, float]]


def check_levels(name: str, levels: Iterable[Any], codes: Sequence[Any], notes: Notes) -> None:
    """`codes` are those that the formula gives already."""
    levels = list(levels)
    words = [level for level in levels if isinstance(level, str) and _WORDS.fullmatch(level)]
    numbers = {level: n for level in levels if (n := as_number(level)) is not None}
    apart = _apart(set(numbers.values()))
    if any(not isinstance(level, str) for level in numbers):
        # Letters among numbers are how pyreadstat gives Stata's and SAS's missing values.
        words += [v for v in levels if isinstance(v, str) and re.fullmatch("[A-Za-z_]", v)]
    suspects = words + [level for level, number in numbers.items() if number in apart]
    rest = [number for number in numbers.values() if number not in apart]
    is_sure = any(_SYMBOLS.fullmatch(word) for word in words) or _surely_codes(apart, rest)
    _object(
        name, suspects, codes, "an ordinary level", f"C({quote(name)})" if is_sure else "", notes
    )


def check_spellings(name: str, levels: Iterable[Any]) -> None:
    """A double space, a full stop or a full-width letter makes two levels that look like one."""
    alike = defaultdict(list)
    for level in levels:
        if isinstance(level, str):
            alike[_bare(level) or level].append(level)
    if twins := in_order(level for same in alike.values() if len(same) > 1 for level in same):
        raise DataError(
            f"{name} holds {listing(twins)}, which differ only in their spaces, punctuation or "
            "width. If they mean the same, correct them in the data. "
            f"If not, write C({quote(name)})."
        )


def _bare(text: str) -> str:
    """Text without spaces and punctuation, but for what has a meaning, as in 1.5, A- and I/II."""
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text).casefold())
    text = _BETWEEN_NUMERALS.sub(r"\1+", text)
    text = re.sub(r"\s|(?<=[^\W\d])-(?=[^\W\d])", "", text)
    return "".join(
        character
        for character, after in zip(text, text[1:] + " ", strict=False)
        if character in "-*?%#" or after.isdigit() or unicodedata.category(character)[0] != "P"
    )


def check_inputs(
    stated: Plan, learned: Plan, reader: Reader, extremes: Extremes, notes: Notes
) -> None:
    """A code such as 999 or "." would vanish into a bin, or into a comparison."""
    for term in stated.values.values():
        variable = learned.variables[term.name]
        source = variable.source
        is_plain = source.column is not None and variable.bins is None
        if is_plain or term.variable.declared or term.name in learned.decoded:
            continue
        for name in source.columns:
            codes = learned.variables[name].listed_codes if name in learned.variables else []
            _check_measurement(name, term, variable, extremes, codes, notes)
            if not source.column and reader.columns[name].dtype.kind not in "biufmM":
                _check_compared_words(
                    name, reader.inputs(source)[name].dropna().unique(), term, notes
                )


def _check_compared_words(name: str, values: Iterable[Any], term: Term, notes: Notes) -> None:
    """A comparison with "yes" silently counts "Yes" and "yes.", and "." too, as something else."""
    words = {value for value in values if isinstance(value, str)}
    named = _compared_with(name, term.variable.source) & words
    folded = {_bare(str(word)) for word in named}
    misspelt = {word for word in words - named if _bare(word) in folded}
    others = misspelt | set(filter(_WORDS.fullmatch, words - named))
    if not (named and others):
        return
    message = (
        f"{name} is compared with {listing(in_order(named))}, and also holds "
        f"{listing(in_order(others))}, taken for other answers. To ignore case, write "
        f"lower({quote(name)}). For missing values, write miss({quote(name)}, codes=[...])."
    )
    if any(map(_SYMBOLS.fullmatch, others)) or not all(map(_GENOTYPE.fullmatch, misspelt)):
        raise DataError(f"{message} If they are other answers, write {_vouched(term)}.")
    notes.warn(message)


def _compared_with(name: str, source: Expression) -> set[object]:
    if source.in_r is None:
        return {value for column, _, value in compared(source) if column == name}
    column = rf"(?<![\w.])`?{re.escape(name)}`?"
    tests = re.findall(rf"{column} (?:[=!]=|%in%) (?:c\()?((?:{_R_TEXT},?\s*)+)", source.in_r[1])
    return {text[1:-1] for test in tests for text in re.findall(_R_TEXT, test)}


def _check_measurement(
    name: str, term: Term, learned: Variable, extremes: Extremes, codes: Sequence[Any], notes: Notes
) -> None:
    """Peel off the ends of a column's range for as long as they look like codes."""
    declared = [number for code in codes if (number := as_number(code)) is not None]
    peeled: list[float] = []
    while True:
        ends = {end for end in extremes(name, peeled) if not math.isnan(end)}
        like = [n for n in ends - set(peeled) if _is_like_code(n) or n in declared]
        if not like:
            break
        peeled += like
    numbers = {*peeled, *ends} - set(declared)
    if not (apart := _apart(numbers)):
        return
    rest = sorted(numbers - set(apart))
    mixed = [code for code in apart if not _is_set_apart(code, rest, term.variable, learned)]
    vouched = _vouched(term) if _surely_codes(mixed, rest) else ""
    _object(name, [tidy(float(n)) for n in apart], codes, "an ordinary number", vouched, notes)


def _is_set_apart(code: float, rest: Sequence[float], stated: Variable, learned: Variable) -> bool:
    """Whether the term may see to a code itself, as ifelse(x == 999, NA, x) or a bin for it do."""
    source = stated.source
    if stated.bins != learned.bins or source != learned.source:
        return False  # the code has moved a quantile or a mean
    if source.supplied:
        return True
    if len(source.columns) > 1:
        constants = (node.value for node in ast.walk(source.tree) if isinstance(node, ast.Constant))
        return bool(source.objects) or abs(code) in constants
    probe = pd.DataFrame({source.columns[0]: [code, rest[0], rest[-1]]})
    try:
        found = Reader(Columns(probe), {}).read(stated)
    except CEGError:  # a caller's function may need the real rows
        return True
    return found.codes[0] not in found.codes[1:]


def _vouched(term: Term) -> str:
    is_bare = term.condition is None and term.variable.follow_up is None
    return f"C({term.text})" if is_bare else f"C() round the term on {term.subject}"


def _surely_codes(apart: Sequence[float], rest: Sequence[float]) -> bool:
    """Whether any of the numbers that lie apart is too far from the rest to be one of them."""
    if len(set(rest)) < 2:
        return False
    low, high = min(rest), max(rest)
    is_yes_or_no = (low, high) in ((0, 1), (1, 2))
    return any(
        (code >= _LEAST_SURE_CODE and code / 2 >= high)
        or (code <= -_LEAST_SURE_CODE and code / 2 <= low)
        or (code <= low - _LEAST_SURE_GAP and low >= 0)
        or (abs(code) >= 9 and is_yes_or_no)
        for code in apart
        if math.isfinite(code)
    )


def _is_like_code(number: float) -> bool:
    return math.isinf(number) or bool(_NUMBERS.fullmatch(f"{number:.10g}"))


def _apart(numbers: set[float]) -> list[float]:
    """The numbers that look like codes, and lie well outside all the others."""
    like = set(filter(_is_like_code, numbers))
    rest = numbers - like
    if len(rest) == 1:
        like = {number for number in like if abs(number) >= 9}
    if not like or not rest:
        return []
    low, high = min(rest), max(rest)
    reach = max(high - low, 3)
    negative = [number for number in like if number < 0]
    # A scale such as -2, -1, 0, 1, 2 or -2, -1, 1, 2 has negative values of its own.
    scale = negative and (0 <= low - max(negative) <= 1 or min(negative) == -high)
    below = [] if scale else [n for n in negative if low >= 0 or n <= low - reach]
    return below + [number for number in like if number - reach >= high]


def _object(
    name: str, suspects: list[Any], codes: Sequence[Any], taken: str, vouched: str, notes: Notes
) -> None:
    """Refuse, given the term that would vouch for the values, or else warn."""
    if not (suspects := in_order(suspects)):
        return
    held = f"{name} holds {listing(suspects)}"
    cure = f"miss({quote(name)}, codes={[*codes, *suspects]!r}) before it"
    if vouched:
        raise DataError(
            f"{held}, which looks like a code for missing, and would count as {taken}. "
            f"Write {cure}. If it is a real value, write {vouched}."
        )
    notes.warn(f"{held}, kept as {taken}. If that means missing, write {cure}.")
