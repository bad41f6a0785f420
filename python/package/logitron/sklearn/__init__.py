"""Stand-ins for scikit-learn's classes, with the same arguments, attributes and objective. Change only the import."""

from ._cross_validated import LogisticRegressionCV
from ._logistic import LogisticRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
