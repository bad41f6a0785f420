"""From whatever holds a table to the extension's frame."""

import datetime
import decimal
import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from . import _logitron
from ._arrays import packed
from ._errors import DataError
from ._jobs import run


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


Data = str | os.PathLike[str] | ArrowStream | Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""A file, a data frame, a mapping of columns, a list of records or one record."""


def frame_of(data: Data, model: _logitron.Model | None = None) -> _logitron.Frame:
    pandas = sys.modules.get("pandas")
    if isinstance(data, str | os.PathLike):
        return run(_logitron.Frame.read, os.path.expanduser(data), model)
    if pandas is not None and isinstance(data, pandas.DataFrame):
        return of_pandas(data)
    if isinstance(data, Mapping):
        is_record = any(value is None or isinstance(value, str) or not isinstance(value, Iterable) for value in data.values())
        return of_records([data]) if is_record else of_columns(data.items())
    if hasattr(data, "__arrow_c_stream__"):
        return run(_logitron.Frame.of_stream, data.__arrow_c_stream__())
    if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
        return of_records(data)  # type: ignore[arg-type]
    raise TypeError(
        f"a {type(data).__name__} is no table: pass a file's name, a data frame, a dict of columns or a list of records. "
        "For an array, use `logitron.sklearn` or `lasso_path`"
    )


def of_pandas(table: Any) -> _logitron.Frame:
    """Its index is no column. Arrow is quicker, but pandas needs pyarrow for it, and cannot put mixed types in it."""
    table = table.reset_index(drop=True).rename(columns=str)
    has_arrow = importlib.util.find_spec("pyarrow") is not None
    if has_arrow:
        import pyarrow

        try:
            return run(_logitron.Frame.of_stream, table.__arrow_c_stream__())
        except (pyarrow.ArrowException, OverflowError, TypeError, ValueError):
            pass
    return of_columns(table.items())


def of_records(records: Sequence[Mapping[str, Any]]) -> _logitron.Frame:
    names = records[0].keys() if records else ()
    for row, record in enumerate(records):
        for name in record.keys() ^ names:
            raise DataError(f"rows 0 and {row} differ in whether they have `{name}`: write None for a missing value")
    return of_columns((name, [record[name] for record in records]) for name in names)


def of_columns(columns: Iterable[tuple[Any, Any]]) -> _logitron.Frame:
    return _logitron.Frame.of_columns([(str(name), column_of(name, values)) for name, values in columns])


def column_of(name: str, values: Any) -> Any:
    kind = getattr(values, "dtype", None)
    if getattr(kind, "ordered", False):
        raise DataError(f"the order of column `{name}` needs Arrow: install pyarrow, and pass a data frame with no column of mixed types")
    is_plain = isinstance(kind, np.dtype) and values.ndim == 1 and not np.ma.isMaskedArray(values)
    if is_plain and kind in (np.float64, np.float32, np.int64):
        return packed(values, None)
    if hasattr(values, "isna"):
        return [None if is_missing else cell_of(value) for value, is_missing in zip(values, values.isna(), strict=True)]
    return [cell_of(value) for value in values]


def cell_of(value: Any) -> Any:
    pandas = sys.modules.get("pandas")
    if isinstance(value, str | float | int | None):
        return value
    if value is np.ma.masked or pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, np.floating | decimal.Decimal):
        # As in the crate, a short float is the decimal that it prints as.
        return float(str(value))
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, list | tuple | np.ndarray) and all(isinstance(item, float | int | np.number) for item in value):
        return [cell_of(item) for item in value]
    return str(value)
