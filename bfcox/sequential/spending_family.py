"""Spending function families. `--help` imports this module, so it must not import numpy."""

from dataclasses import dataclass

PARAMETERLESS_FAMILIES = (
    "constant",
    "obrien-fleming",
    "pocock",
)  # the families without a parameter


@dataclass(frozen=True)
class Spending:
    """An error spending function. `gamma` is the parameter of the family "hsd"."""

    family: str
    gamma: float = 0.0

    @property
    def is_constant(self) -> bool:
        return self.family == "constant"

    def to_dict(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return f"hsd({self.gamma:.15g})" if self.family == "hsd" else self.family
