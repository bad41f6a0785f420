"""Standard errors, tests and effects."""

from collections.abc import Iterable, Mapping
from typing import TypedDict, Unpack

from . import _logitron
from ._frames import cell_of
from ._jobs import run
from ._model import Model
from ._options import Label
from ._reports import Printed, Table


class Question(TypedDict, total=False):
    """The keywords of a question about one variable."""

    at: Iterable[Label]
    """Its values. By default they are a factor's levels, a number's upper quartile, or points along a curve."""
    against: Label
    """The value to compare with."""
    by: str
    """A column, within each level of which to answer."""
    given: Mapping[str, Label]
    """Other variables to hold at a value."""


class Analysis(Printed):
    """What `infer` returns. It prints as a summary with the table of coefficients, and its `model` predicts."""

    def __init__(self, inner: _logitron.Analysis, model: Model) -> None:
        self._inner, self.model = inner, model
        self.log_likelihood, self.aic, self.bic = inner.criteria()

    def __str__(self) -> str:
        return run(self._inner.summary)

    def table(self) -> Table:
        """The coefficients, with their errors, tests and intervals."""
        return Table(**run(self._inner.table))

    def term_tests(self) -> Table:
        """A test of each whole term, as R's `drop1` has."""
        return Table(**run(self._inner.term_tests))

    def effects(self) -> Table:
        """Each variable's mean effect on the probability, through every term that reads it."""
        return Table(**run(self._inner.effects))

    def odds_ratios(self, variable: str, **question: Unpack[Question]) -> Table:
        return self._answer("odds_ratios", variable, question)

    def risk_ratios(self, variable: str, **question: Unpack[Question]) -> Table:
        return self._answer("risk_ratios", variable, question)

    def risk_differences(self, variable: str, **question: Unpack[Question]) -> Table:
        return self._answer("risk_differences", variable, question)

    def curve(self, variable: str, **question: Unpack[Question]) -> Table:
        """The mean probability if all rows had each value, with its band."""
        return self._answer("curve", variable, question)

    def _answer(self, wanted: str, variable: str, question: Question) -> Table:
        for name in question.keys() - Question.__optional_keys__:
            raise TypeError(f"there is no keyword {name!r}: a question takes at, against, by and given")
        at = question.get("at")
        if at is not None and (isinstance(at, str) or not isinstance(at, Iterable)):
            at = [at]
        every = {
            "variable": variable,
            "at": None if at is None else [cell_of(value) for value in at],
            "against": cell_of(question.get("against")),
            "by": question.get("by"),
            "given": [(name, cell_of(value)) for name, value in question.get("given", {}).items()],
        }
        return Table(**run(self._inner.answer, wanted, every))
