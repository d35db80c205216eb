"""A Stan program's log density at many points: by BridgeStan, or by CmdStan's log_prob."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
lazy import stanio

from bfcox.base.errors import EstimationError
from bfcox.base.files import PathLike
from bfcox.cox.likelihood.risk_sets import Floats
from bfcox.sampling.stan import bridgestan_source, bridgestan_worker
from bfcox.sampling.stan.runner import read_stan_csv
from bfcox.sampling.stan.toolchain import Program, compile_program, use_runtime_libraries

_NUMBERS_PER_RUN = 500_000  # CmdStan reads its points, and writes their gradients, as text


def evaluate_log_density(
    program: Program,
    data: Mapping[str, Any] | PathLike | None,
    points: Floats,
    executable: Path | None = None,
) -> Floats:
    """The log density, with the Jacobian, at each row of unconstrained `points`.

    The program must state its densities by `target +=`, which keeps their constants. BridgeStan
    is used where it is set up; otherwise CmdStan runs `executable`, or compiles the program.
    """
    with tempfile.TemporaryDirectory(prefix="bfcox-") as temporary_directory:
        if not isinstance(data, str | os.PathLike):
            stanio.write_stan_json(file := str(Path(temporary_directory, "data.json")), data or {})
            data = file
        if source := bridgestan_source.find_source():
            return _evaluate_with_bridgestan(
                source, program, data, points, Path(temporary_directory)
            )
        executable = executable or compile_program(program)
        chunks = np.array_split(points, min(1 + points.size // _NUMBERS_PER_RUN, len(points)))
        return np.concatenate(
            [
                _evaluate_with_cmdstan(executable, data, chunk, Path(temporary_directory))
                for chunk in chunks
            ]
        )


def _evaluate_with_cmdstan(
    executable: Path, data: PathLike, points: Floats, temporary_directory: Path
) -> Floats:
    """cmdstanpy's own `log_prob` takes constrained points only."""
    input_path, output_path = temporary_directory / "points.json", temporary_directory / "found.csv"
    input_path.write_text(json.dumps({"params_r": points.tolist()}))
    command = [str(executable), "log_prob", f"unconstrained_params={input_path}", "jacobian=1"]
    command += ["data", f"file={data}", "output", f"file={output_path}", "sig_figs=17"]
    with use_runtime_libraries(executable):
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if run.returncode:
        raise EstimationError(
            "CmdStan could not evaluate the log density at every point. Declare each bound of"
            f" the support in the parameters block. {run.stderr.strip()[:400]}"
        )
    return read_stan_csv(output_path, [0])[:, 0]


def _evaluate_with_bridgestan(
    source: Path, program: Program, data: PathLike, points: Floats, temporary_directory: Path
) -> Floats:
    library = bridgestan_source.build_library(program, source)
    file = temporary_directory / "points.npy"
    np.save(file, np.ascontiguousarray(points, dtype=float))
    command = [sys.executable, "-P", bridgestan_worker.__file__, str(library), str(data), str(file)]
    with use_runtime_libraries(library):
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if run.returncode:
        cause = run.stderr.strip().rpartition("\n")[2]
        raise EstimationError(
            f"BridgeStan could not evaluate the log density ({cause}). Its Python package and"
            " its source must have the same version."
            f" {bridgestan_source.format_fallback_advice(source)}"
        )
    return np.asarray(np.load(file))
