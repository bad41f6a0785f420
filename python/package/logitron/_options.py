"""The keywords that `fit`, `tune` and `infer` share."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, Literal, TypedDict

import numpy as np

Label = str | int | float | bool


class Options(TypedDict, total=False):
    """The keywords of `fit`, `tune` and `infer`. Each is off or absent by default, as in the Rust crate.

    event: The class that probabilities and odds ratios speak of.
    trials: A column of trials, of which the response counts the successes.
    impute: Fills in missing values, and flags them.
    drop_incomplete: Leaves out the training rows that have a missing value.
    allow_imputed: Lets `infer` take values that were filled in.
    average_unseen: Scores a new level as the average of the known ones.
    pool_rare: Makes one level of all that have fewer cases.
    exclude: Columns that an automatic formula is to leave out.
    missing: The words for a missing value, in place of `NA` and the like.
    merge_spellings: Whether `Yes` and `yes` are one level.
    weight: A column of weights.
    weights_are: What the weights stand for.
    balanced: Gives all classes the same total weight.
    link: With the logit, which is the default, three or more classes get a softmax.
    ordinal: Takes the classes as ordered: by number, or as an ordered categorical has them.
    order: The same, in this order from low to high.
    strata: A column of matched sets, for conditional logistic regression.
    stratum_weights: The weights are those of whole strata.
    row_counts: The weights count rows within their stratum.
    firth: Firth's fit, which is finite where the classes can be separated.
    l1: The lasso penalty, on the mean loss.
    l2: The ridge penalty, on the mean loss.
    raw_units: Penalises numbers in their own units, and not in standard deviations.
    group_terms: Makes the lasso keep or drop each term as a whole.
    bounds: The least and the greatest coefficient, by term.
    penalty_factors: What multiplies the penalty, by term.
    tolerance: The relative gap at which to stop, in place of 1e-10.
    max_iterations: The iterations after which to give up.
    progress: Shows a progress bar while a fit lasts.
    """

    event: Label
    trials: str
    impute: bool
    drop_incomplete: bool
    allow_imputed: bool
    average_unseen: bool
    pool_rare: int
    exclude: Sequence[str]
    missing: Sequence[str | int]
    merge_spellings: bool
    weight: str
    weights_are: Literal["counts", "sampling"]
    balanced: bool
    link: Literal["logit", "probit", "cloglog"]
    ordinal: bool
    order: Sequence[Label]
    strata: str
    stratum_weights: bool
    row_counts: bool
    firth: bool
    l1: float
    l2: float
    raw_units: bool
    group_terms: bool
    bounds: Mapping[str, tuple[float | None, float | None]]
    penalty_factors: Mapping[str, float]
    tolerance: float
    max_iterations: int
    progress: bool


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
    for name in ("weight", "trials", "strata"):
        if not isinstance(every[name], str | None):
            raise TypeError(f"{name} is the name of a column of the table")
    for name in ("exclude", "missing"):
        if every[name] is not None:
            every[name] = [str(own) for own in ([every[name]] if isinstance(every[name], str | int) else every[name])]
    every["order"] = [label_text(label) for label in every["order"]]
    every["bounds"] = {
        term: (-inf if lower is None else lower, inf if upper is None else upper) for term, (lower, upper) in every["bounds"].items()
    }
    return every
