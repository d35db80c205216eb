"""The example trials that ship with bfcox; README.md credits them."""

from pathlib import Path

import pandas as pd

from bfcox.base.keywords import translate_error_flags
from bfcox.base.values import match_choice

EXAMPLES = ("cgd", "lung", "freireich")


def get_example_path(name: str) -> Path:
    return Path(__file__).parent / f"{match_choice('name', name, EXAMPLES)}.csv"


@translate_error_flags()
def example(name: str) -> pd.DataFrame:
    """A real data set to try bfcox on.

    - "cgd": interferon gamma against placebo in chronic granulomatous disease, with dates.
    - "lung": 228 patients with advanced lung cancer; status 2 is a death.
    - "freireich": 6-MP against placebo in leukaemia, in 21 matched pairs.

    Returns
    -------
    pandas.DataFrame
        With a row for each patient.

    Examples
    --------
    >>> bfcox.example("cgd").head()
    """
    return pd.read_csv(get_example_path(name))
