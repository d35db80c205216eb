"""Convert the `at` argument into covariate profiles: rows of the design matrix to predict for."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bfcox.base.errors import InputError
from bfcox.base.values import parse_conditions, parse_number
from bfcox.cox.classical.regressors import Regressors, find_covariate, find_level
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.data.columns import find_value
from bfcox.data.table import SurvivalTable
from bfcox.io.cells import Labels
from bfcox.io.tables import find_column

MAX_PROFILES = 200


@dataclass(frozen=True)
class Profile:
    name: str
    x: Floats  # a row of the regressors
    stratum: int


def read_profiles(
    at: Any, table: SurvivalTable, columns: Regressors, means: Floats
) -> list[Profile]:
    """Parse `at`: a mapping or a string of COLUMN=VALUE pairs, a list of these, or a data frame.

    An omitted numeric covariate takes its entry in `means`, and an omitted categorical one its
    reference level. An omitted arm or stratum gives one profile for each of its values.
    """
    if isinstance(at, pd.DataFrame):
        at = at.to_dict("records")
    requests = [at or {}] if at is None or isinstance(at, str | Mapping) else list(at) or [{}]
    profiles: list[Profile] = []
    for request in requests:
        profiles += _expand_profiles(parse_conditions(request, "at"), table, columns, means)
        if len(profiles) > MAX_PROFILES:
            raise InputError(
                f"There would be more than {MAX_PROFILES} curves. Ask for fewer with --at, and"
                " name the stratum in it."
            )
    return profiles


def _expand_profiles(
    pairs: list[tuple[str, Any]], table: SurvivalTable, columns: Regressors, means: Floats
) -> list[Profile]:
    labels = table.labels
    terms = np.array(columns.terms, dtype=str)
    categorical = [covariate.name for covariate in table.covariates if covariate.levels]
    x = np.where(np.isin(terms, categorical), 0.0, means)
    arm_names = (labels.control, labels.treated)
    arms = dict(enumerate(arm_names)) if table.treated is not None else {}
    strata = _get_stratum_values(table)
    column_frame = pd.DataFrame(columns=list(dict.fromkeys([*columns.terms, *labels.strata])))
    # The label includes the defaulted reference levels, which do not describe an average patient.
    references = {c.name: c.levels[c.values.min()] for c in table.covariates if c.levels}
    parts = []
    for requested_name, value in pairs:
        name = find_column(column_frame, requested_name)
        if name in labels.strata:
            strata = _filter_strata(strata, labels.strata.index(name), name, value)
        elif arms and name == terms[0]:
            code = find_value(Labels(np.empty(0), arm_names, arm_names), value, f"Column '{name}'")
            arms = {code: arm_names[code]}
        elif name in categorical:
            covariate = find_covariate(table, name)
            x[terms == name] = np.unique(covariate.values)[1:] == find_level(covariate, value)
            parts.append(f"{name}={value}")
            references.pop(name, None)
        else:
            x[terms == name] = number = parse_number(f"at {name}", value)
            parts.append(f"{name}={number:g}")
    parts += map("{}={}".format, references, references.values(), strict=False)

    profiles = []
    for (stratum, values), arm in product(strata.items(), arms or [None]):
        row, label_parts = (
            x.copy(),
            [*parts, *map("{}={}".format, labels.strata, values, strict=False)],
        )
        if arm is not None:
            row[0], label_parts = arm, [f"{terms[0]}={arms[arm]}", *label_parts]
        profiles.append(Profile(", ".join(label_parts) or "average patient", row, stratum))
    return profiles


def _get_stratum_values(table: SurvivalTable) -> dict[int, tuple[str, ...]]:
    """Map the code of each stratum that occurs to its values in the strata columns."""
    if table.stratum is None:
        return {0: ()}
    return {code: table.labels.stratum_values[code] for code in np.unique(table.stratum).tolist()}


def _filter_strata(
    strata: dict[int, tuple[str, ...]], column_index: int, name: str, value: Any
) -> dict[int, tuple[str, ...]]:
    levels = tuple(dict.fromkeys(values[column_index] for values in strata.values()))
    level = levels[find_value(Labels(np.empty(0), levels, levels), value, f"Column '{name}'")]
    return {code: values for code, values in strata.items() if values[column_index] == level}
