"""A model's classes in the type of the training labels. The library keeps only a number or a word for each."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frames import cell_of

# Each class's text, and its value if it is a number.
Classes = list[tuple[str, float | None]]

# A float holds every whole number below this.
EXACT = 2**53


def as_read(classes: Classes) -> NDArray[Any]:
    """Booleans or numbers if they all read as such, as they would from a file, and else text."""
    texts, numbers = zip(*classes, strict=True)
    if [text.lower() for text in texts] == ["false", "true"]:
        return np.array([False, True])
    if all(number is not None and abs(number) < EXACT for number in numbers):
        return np.array(numbers, dtype=int if all(number.is_integer() for number in numbers) else float)
    return np.array(texts, dtype=object)


def as_trained(classes: Classes, formula: str, data: Any) -> NDArray[Any]:
    """The same, unless the response is a column of strings such as "01" or "True". Those stay as they were written."""
    read = as_read(classes)
    if read.dtype == object and all(number is None for _, number in classes):
        return read
    keys, spellings = [text.lower() if number is None else number for text, number in classes], dict[str | float, str]()
    for label in labels(formula, data):
        if not isinstance(label, str):
            break
        key: str | float = label.strip().lower()
        with contextlib.suppress(ValueError):
            key = float(label)
        if key in keys:
            spellings.setdefault(key, str(label))
        if len(spellings) == len(keys):
            return np.array([spellings[key] for key in keys], dtype=object)
    return read


def labels(formula: str, data: Any) -> Iterator[Any]:
    """Those that are not missing, if the response is a column of a table in memory."""
    response = formula.partition("~")[0].strip()
    if response.startswith("factor("):
        response = response.removeprefix("factor(").removesuffix(")")
    is_records = isinstance(data, Sequence) and not isinstance(data, str)
    if is_records or isinstance(data, Mapping):
        names = data[0] if is_records else data
    else:
        names = getattr(data, "column_names", getattr(data, "columns", ())) if hasattr(data, "schema") or hasattr(data, "iloc") else ()
    for name in [name for name in names if str(name).casefold() == response.strip("`").casefold()][:1]:
        column = (record[name] for record in data) if is_records else data[name]
        for value in column.values() if isinstance(column, Mapping) else column:
            cell = cell_of(value.as_py() if hasattr(value, "as_py") else value)
            if cell is not None and not (isinstance(cell, float) and np.isnan(cell)):
                yield cell
