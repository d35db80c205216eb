"""Files of SAS, Stata and SPSS. Each stores a date as a number with a display format."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
lazy import pyreadstat

from bfcox.base.errors import InputError
from bfcox.io.text import find_codec

READERS = {
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}

_SECONDS_PER_DAY = 86_400
_WIDTH = r"\d*\.?\d*"
# Display formats, each with the seconds in one stored unit and the origin; a duration has none.
# pyreadstat converts only the commonest, and leaves the others as plain numbers.
_SAS = (
    (
        r"DATETIME|DATEAMPM|MDYAMPM|TOD|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|NLDATM[A-Z]*"
        r"|(B|E|IS)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT",
        1,
        "1960-01-01",
    ),
    (
        r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPSZ]?|JULDAY|JULIAN|PDJUL[GI]"
        r"|MONNAME|MONTH|MONYY|QTRR?|WEEKDAY|(WEEK|WORD)DAT[EX]|(YY)?WEEK[UVW]|YEAR|YYMON|NENGO"
        r"|MINGUO|H(EB)?DATE|NLDATE[A-Z]*|(B|E|IS)8601DA|[A-Z]{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)",
        _SECONDS_PER_DAY,
        "1960-01-01",
    ),
    (r"TIME(AMPM)?|HHMM|HOUR|MMSS|NLTIM[A-Z]*|(B|E|IS)8601(T[MXZ]|LZ)", 1, None),
)
_SPSS = (
    (r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14"),
    (r"[DM]?TIME", 1, None),
)
_STATA = ((r"%-?TC.*", 0.001, "1960-01-01"), (r"%-?T?D.*", _SECONDS_PER_DAY, "1960-01-01"))
_FORMATS = {"read_xport": _SAS, "read_sas7bdat": _SAS, "read_sav": _SPSS, "read_dta": _STATA}
_STATA_PERIODS_PER_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}


def read_statistical(path: Path, encoding: str | None) -> pd.DataFrame:
    reader = READERS[path.suffix.lower()]
    if reader == "read_xport" and path.stat().st_size % 80:
        raise InputError("it is cut off: a SAS transport file is made of 80-byte records")
    try:
        frame, meta = getattr(pyreadstat, reader)(
            path, encoding=encoding and find_codec(encoding).name, disable_datetime_conversion=True
        )
    except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
        if not re.search("decode|encoding|character set", str(error)):
            raise
        raise InputError(
            f"its text is not {encoding or 'UTF-8'}. Name its encoding, as in `--encoding latin1`"
        ) from None
    for name, display in meta.original_variable_types.items():
        if display and frame[name].dtype.kind in "fi":
            frame[name] = _apply_display_format(frame[name], display, reader)
    frame.attrs["value_labels"] = meta.variable_value_labels
    if reader == "read_dta" and not encoding and _has_unknown_encoding(path, frame):
        raise InputError(
            "Stata 13 and earlier do not say how accented letters are stored. Name the encoding,"
            " as in `--encoding windows-1252`"
        )
    return frame


def _apply_display_format(column: pd.Series, display: str, reader: str) -> pd.Series | np.ndarray:
    """Convert `column` to dates or durations if its `display` format says so."""
    values = column.to_numpy(dtype=float)
    if period := re.match(r"%-?t([wmqh])", display):
        return _convert_periods(values, _STATA_PERIODS_PER_YEAR[period[1]])
    for pattern, seconds, origin in _FORMATS[reader]:
        if re.fullmatch(f"({pattern}){_WIDTH}", display.upper()):
            elapsed = np.round(values * seconds * 1000).astype("timedelta64[ms]")
            return elapsed if origin is None else np.datetime64(origin) + elapsed
    return column


def _convert_periods(periods: np.ndarray, periods_per_year: int) -> np.ndarray:
    """Convert Stata's weeks, months, quarters or half-years since 1960 to their first days."""
    years, period_index = np.divmod(periods, periods_per_year)
    months, days = (
        (0, 7 * period_index)
        if periods_per_year == 52
        else (12 // periods_per_year * period_index, 0 * period_index)
    )
    month = np.datetime64("1960-01") + (12 * years + months).astype("timedelta64[M]")
    return month.astype("datetime64[ms]") + days.astype("timedelta64[D]")


def _has_unknown_encoding(path: Path, frame: pd.DataFrame) -> bool:
    """Before format 118, Stata did not record the encoding of its text."""
    with path.open("rb") as file:
        release = re.search(rb"<release>(\d+)", file.read(40))
    if release and int(release[1]) >= 118:
        return False
    texts = [column.unique().tolist() for _, column in frame.items() if column.dtype.kind == "O"]
    return not str((texts, frame.attrs["value_labels"])).isascii()
