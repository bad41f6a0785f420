"""The keywords that `fit`, `tune` and `infer` share."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, Literal, TypedDict

import numpy as np

Label = str | int | float | bool


class Options(TypedDict, total=False):
    """The keywords of `fit`, `tune` and `infer`. Each is off or absent by default, as in the Rust crate."""

    event: Label
    """The class that probabilities and odds ratios speak of."""
    trials: str
    """A column of trials, of which the response counts the successes."""
    impute: bool
    """Fills in missing values, and flags them."""
    drop_incomplete: bool
    """Leaves out the training rows that have a missing value."""
    allow_imputed: bool
    """Lets `infer` take values that were filled in."""
    average_unseen: bool
    """Scores a new level as the average of the known ones."""
    pool_rare: int
    """Makes one level of all that have fewer cases."""
    exclude: Sequence[str]
    """Columns that an automatic formula is to leave out."""
    missing: Sequence[str]
    """The words for a missing value, in place of `NA` and the like."""
    merge_spellings: bool
    """Whether `Yes` and `yes` are one level."""
    weight: str
    """A column of weights."""
    weights_are: Literal["counts", "sampling"]
    """What the weights stand for."""
    balanced: bool
    """Gives all classes the same total weight."""
    link: Literal["logit", "probit", "cloglog"]
    """With the logit, which is the default, three or more classes get a softmax."""
    ordinal: bool
    """Takes the classes as ordered: by number, or as an ordered categorical has them."""
    order: Sequence[Label]
    """The same, in this order from low to high."""
    strata: str
    """A column of matched sets, for conditional logistic regression."""
    stratum_weights: bool
    """The weights are those of whole strata."""
    row_counts: bool
    """The weights count rows within their stratum."""
    firth: bool
    """Firth's fit, which is finite where the classes can be separated."""
    l1: float
    """The lasso penalty, on the mean loss."""
    l2: float
    """The ridge penalty, on the mean loss."""
    raw_units: bool
    """Penalises numbers in their own units, and not in standard deviations."""
    group_terms: bool
    """Makes the lasso keep or drop each term as a whole."""
    bounds: Mapping[str, tuple[float | None, float | None]]
    """The least and the greatest coefficient, by term."""
    penalty_factors: Mapping[str, float]
    """What multiplies the penalty, by term."""
    tolerance: float
    """The relative gap at which to stop, in place of 1e-10."""
    max_iterations: int
    """The iterations after which to give up."""
    progress: bool
    """Shows a progress bar while a fit lasts."""


def label_text(label: Label | np.generic) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def completed(options: Options) -> dict[str, Any]:
    """With every key, as the extension takes them."""
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no keyword {name!r}: `help(logitron.Options)` lists them")
    given = {name: value for name, value in options.items() if value is not None}
    switches = {name: False for name, kind in Options.__annotations__.items() if kind is bool and name != "merge_spellings"}
    values = {"link": "logit", "l1": 0.0, "l2": 0.0, "exclude": [], "order": [], "bounds": {}, "penalty_factors": {}}
    every: dict[str, Any] = dict.fromkeys(Options.__optional_keys__) | switches | values | given

    if every["event"] is not None:
        every["event"] = label_text(every["event"])
    if isinstance(every["exclude"], str):
        every["exclude"] = [every["exclude"]]
    every["order"] = [label_text(label) for label in every["order"]]
    every["bounds"] = {
        term: (-inf if lower is None else lower, inf if upper is None else upper) for term, (lower, upper) in every["bounds"].items()
    }
    return every
