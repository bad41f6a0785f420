"""The exceptions, by the kind of the library's error."""

import re

from ._options import Options


class Error(Exception):
    """Its message gives the place, the cause and the way out. `row` and `column` count from 0, where they are known."""

    row: int | None = None
    column: int | None = None


class DataError(Error, ValueError):
    """The data has a value, a shape, classes or a format that cannot be used."""


class SettingError(Error, ValueError):
    """A setting or a formula is wrong, or does not go with another."""


class AmbiguousError(Error, ValueError):
    """The call could mean two things. The message names a keyword for each."""


class SeparationError(Error, ValueError):
    """The classes can be separated, so that without a penalty there is no finite fit."""


class NotConvergedError(Error, ArithmeticError):
    """The fit did not reach the optimum."""


class TooLargeError(Error, ValueError):
    """The job is past a limit, or past the memory."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


CLASSES: dict[str, type[Error]] = {
    "InvalidValue": DataError,
    "Shape": DataError,
    "Classes": DataError,
    "Format": DataError,
    "InvalidSetting": SettingError,
    "Unsupported": SettingError,
    "Ambiguous": AmbiguousError,
    "Separation": SeparationError,
    "NotConverged": NotConvergedError,
    "Diverged": NotConvergedError,
    "Numerical": NotConvergedError,
    "TooLarge": TooLargeError,
    "Io": FileError,
}

VALUES = {"": "True", "true": "True", "false": "False", "Weights::Counts": '"counts"', "Weights::Sampling": '"sampling"'}
NAMES = {
    "`fit_tuned`": "`tune`",
    "`Grid::l1` or `Grid::l2`": "`l1` or `l2`",
    "`Weights::Counts`": '`weights_are="counts"`',
    "`Weights::Sampling`": '`weights_are="sampling"`',
    "`curve_at`": "`at`",
    "`probability_of`": "`probability(.., of=..)`",
    "list the column in `amounts` if it holds prices or percentages, or in `categorical`": "write `factor(..)`",
    "list the column in `categorical`": "write `factor(..)`",
    "`penalty_factor`": "`penalty_factors`",
    ". `allow_unconverged()` returns the model as it is": "",
}
CALL = re.compile(r"`(?:\w+::|\.)?(\w+)\(([^`]*)\)`")


def as_keyword(call: re.Match[str]) -> str:
    """The library's advice names its own calls, such as `.l2(1e-3)`."""
    name, value = call.groups()
    return f"`{name}={VALUES.get(value, value)}`" if name in Options.__optional_keys__ else call[0]


def of_kind(kind: str, message: str, row: int | None, column: int | None) -> Error:
    for theirs, ours in NAMES.items():
        message = message.replace(theirs, ours)
    error = CLASSES.get(kind, Error)(CALL.sub(as_keyword, message))
    error.row, error.column = row, column
    return error
