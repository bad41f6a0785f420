"""Results that print in a terminal, and render in a notebook."""

import html
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._logitron import Picture

if TYPE_CHECKING:
    import pandas

Value = str | float | None


class Printed:
    """Shows its `str` as it is, wherever it is shown."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(str(self))}</pre>'


@dataclass(frozen=True)
class Proof:
    """Why a fit ended, and how far it can be from the optimum."""

    termination: str
    """`Converged` if the gap is within the tolerance."""
    objective: float
    """The mean loss, with the penalty."""
    gap: float | None
    """How far the objective is above its minimum at most, as a share of it."""
    is_proved: bool
    """Whether that is a bound by duality, and no estimate."""
    iterations: int
    text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text


class Table(Printed):
    """Estimates or tests. `table["estimate"]` is a column with all its digits, and `columns` has them all."""

    def __init__(self, text: str, columns: list[tuple[str, list[Value]]], picture: Picture | None) -> None:
        self.columns = dict(columns)
        self._text, self._picture = text, picture

    def __str__(self) -> str:
        return self._text

    def __getitem__(self, heading: str) -> list[Value]:
        return self.columns[heading]

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.columns)

    def plot(self) -> Picture:
        """A forest plot of estimates, or a curve with its band."""
        if self._picture is None:
            raise TypeError("a table of tests has no picture: plot the table of coefficients")
        return self._picture

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{html.escape(heading)}</th>" for heading in self.columns)
        rows = "".join(f"<tr>{''.join(map(html_cell, row))}</tr>" for row in zip(*self.columns.values(), strict=True))
        return f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'


def html_cell(value: Value) -> str:
    if isinstance(value, str):
        return f'<td style="text-align: left">{html.escape(value)}</td>'
    return "<td></td>" if value is None else f"<td>{value:.5g}</td>"
