"""Piecewise constant densities, which map a uniform to a log HR or a log SD and back."""

import numpy as np

from bfcox.cox.likelihood.risk_sets import Floats, Indices


class Histograms:
    """One density for each row of `log_masses` (densities, cells), all on the same `edges`."""

    def __init__(self, edges: Floats, log_masses: Floats) -> None:
        relative = log_masses - log_masses.max(axis=1, keepdims=True)
        approximate, tempered = np.exp(relative), np.exp(relative / 3)
        # Mix in a tempered copy and a floor, in case the approximation is too narrow.
        masses = _normalize_rows(
            _normalize_rows(approximate) + 0.03 * _normalize_rows(tempered) + 1e-9
        )
        self._edges, self._widths, self._cell_count = edges, np.diff(edges), len(edges) - 1
        self._masses = masses.ravel()
        # The CDF of row r is offset by r, so that one search serves all rows.
        self._starts = (
            np.cumsum(masses, axis=1) - masses + np.arange(len(masses))[:, None]
        ).ravel()

    def compute_quantile(
        self, uniform: Floats, row: Indices | int
    ) -> tuple[Floats, Indices, Floats]:
        """Quantiles of density `row` at `uniform`, their cell indices and the log Jacobian."""
        offset_probability, row_offset = uniform + row, row * self._cell_count
        flat_index = np.searchsorted(self._starts, offset_probability, side="right") - 1
        cell = np.clip(flat_index - row_offset, 0, self._cell_count - 1)
        jacobian = self._widths[cell] / self._masses[row_offset + cell]
        value = (
            self._edges[cell] + (offset_probability - self._starts[row_offset + cell]) * jacobian
        )
        return value, cell, np.log(jacobian)

    def compute_cdf(self, value: Floats, row: Indices | int) -> tuple[Floats, Indices]:
        """The CDF of density `row` at `value`, and the cell indices."""
        cell = np.searchsorted(self._edges[1:-1], value, side="right")
        cell_fraction = np.clip((value - self._edges[cell]) / self._widths[cell], 0, 1)
        flat_index = row * self._cell_count + cell
        return self._starts[flat_index] - row + cell_fraction * self._masses[flat_index], cell


def _normalize_rows(masses: Floats) -> Floats:
    fractions: Floats = masses / masses.sum(axis=1, keepdims=True)
    return fractions
