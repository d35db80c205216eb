"""Subprocess that overwrites a .npy file of points with their log densities.

A library from conda's compiler needs a newer C++ runtime than the system's, which numpy loads.
A process keeps the first runtime that it loads, so here the library comes before numpy.
"""

import ctypes
import sys
from contextlib import suppress


def evaluate_points(library: str, data: str, file: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(library)
    import bridgestan
    import numpy as np

    model = bridgestan.StanModel(library, data, warn=False)
    points = np.load(file)
    if points.shape[1] != model.param_unc_num():
        raise ValueError(f"the program has {model.param_unc_num()} parameters")
    values = np.full(len(points), -np.inf)
    for index, point in enumerate(points):
        with suppress(RuntimeError):  # Stan rejects the point
            values[index] = model.log_density(point, propto=False)
    np.save(file, values)


if __name__ == "__main__":
    evaluate_points(*sys.argv[1:])
