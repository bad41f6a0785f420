"""From whatever holds a table to the extension's frame."""

import contextlib
import datetime
import decimal
import importlib.util
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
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
    if isinstance(data, str | os.PathLike):
        return run(_logitron.Frame.read, os.path.expanduser(data), model)
    if is_a(data, "pandas", "DataFrame"):
        return of_pandas(data)
    if is_a(data, "pandas", "Series"):
        return of_records([dict(data.items())])  # type: ignore[union-attr]
    if is_a(data, "polars", "DataFrame"):
        return of_stream(readable_polars(data))
    if isinstance(data, Mapping):
        return of_mapping(data)
    if hasattr(data, "__arrow_c_stream__"):
        return of_stream(data)
    if isinstance(data, Sequence) and all(isinstance(record, Mapping) for record in data):
        return of_records(data)  # type: ignore[arg-type]
    advice = "call its `collect()`" if hasattr(data, "collect") else "for an array, use `logitron.sklearn` or `lasso_path`"
    raise TypeError(f"a {type(data).__name__} is no file's name, data frame, dict of columns or list of records: {advice}")


def is_a(value: Any, package: str, name: str) -> bool:
    """Without importing the package."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))


def of_stream(table: Any) -> _logitron.Frame:
    return run(_logitron.Frame.of_stream, table.__arrow_c_stream__())


def readable_polars(table: Any) -> Any:
    """Arrow's reader takes neither Polars' columns of nulls nor its widest integers."""
    import polars

    return table.cast({polars.Null: polars.Float64, polars.Int128: polars.String})


def of_pandas(table: Any) -> _logitron.Frame:
    """Its index is no column. Arrow is quicker, but pandas needs pyarrow for it, and cannot put every column in it."""
    table = table.reset_index(drop=True).rename(columns=str)
    for place in range(table.shape[1]):
        table.isetitem(place, readable_series(table.iloc[:, place]))
    if importlib.util.find_spec("pyarrow") is not None:
        import pyarrow

        with contextlib.suppress(pyarrow.ArrowException, OverflowError, TypeError, ValueError):
            return of_stream(table)
    return of_columns(table.items())


def readable_series(values: Any) -> Any:
    """Categories are levels, whatever their type. Periods, intervals and numbers among text are read as they print."""
    import pandas

    if isinstance(values.dtype, pandas.CategoricalDtype):
        return values.cat.rename_categories(str)
    is_mixed = values.dtype == object and pandas.api.types.infer_dtype(values).startswith("mixed")
    if isinstance(values.dtype, pandas.PeriodDtype | pandas.IntervalDtype) or is_mixed and any(isinstance(own, str) for own in values):
        return values.astype(object).map(str, na_action="ignore")
    return values


def of_mapping(data: Mapping[str, Any]) -> _logitron.Frame:
    columns = list(data.values())
    if any(value is None or isinstance(value, str) or not isinstance(value, Iterable) for value in columns):
        return of_records([data])
    series = [column for column in columns if is_a(column, "pandas", "Series")]
    if not all(own.index.equals(series[0].index) for own in series):
        raise DataError("the columns have different indexes: make a data frame of them, which aligns them")
    if series:
        return of_pandas(sys.modules["pandas"].DataFrame(dict(data)))
    if columns and all(isinstance(column, Mapping) for column in columns):
        # As from pandas' `to_dict`, each column goes by the rows' keys.
        keys = dict.fromkeys(key for column in columns for key in column)
        return of_records([{name: column[key] for name, column in data.items() if key in column} for key in keys])
    return of_columns(data.items())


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
    if isinstance(values, Mapping | AbstractSet):
        raise DataError(f"column `{name}` is a {type(values).__name__}: give its values in the order of the rows")
    if getattr(kind, "ordered", False):
        raise DataError(f"the order of column `{name}` needs Arrow: install pyarrow, and pass only the columns that are used")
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
    if isinstance(value, decimal.Decimal) and math.isfinite(value) and value == int(value):
        # Databases give long identifiers in this type.
        return int(value)
    if isinstance(value, np.floating | decimal.Decimal):
        # As in the crate, a short float is the decimal that it prints as.
        return float(str(value))
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, list | tuple | np.ndarray) and all(isinstance(item, float | int | np.number) for item in value):
        return [cell_of(item) for item in value]
    return str(value)
