"""Linear classification that returns the optimum, or an error that names the cause.

`fit`, `tune` and `infer` take a formula and a table, and `load` opens a saved model. `lasso_path` takes arrays.
`logitron.sklearn` has the stand-ins for scikit-learn's classes.
"""

from ._analysis import Analysis
from ._errors import (
    AmbiguousError,
    DataError,
    Error,
    FileError,
    NotConvergedError,
    SeparationError,
    SettingError,
    TooLargeError,
)
from ._logitron import VERSION as __version__
from ._logitron import Picture
from ._model import Evaluation, Model, load
from ._options import Options
from ._path import LassoPath, lasso_path
from ._reports import Proof, Table
from ._training import fit, infer, tune

__all__ = [
    "AmbiguousError",
    "Analysis",
    "DataError",
    "Error",
    "Evaluation",
    "FileError",
    "LassoPath",
    "Model",
    "NotConvergedError",
    "Options",
    "Picture",
    "Proof",
    "SeparationError",
    "SettingError",
    "Table",
    "TooLargeError",
    "__version__",
    "fit",
    "infer",
    "lasso_path",
    "load",
    "tune",
]
