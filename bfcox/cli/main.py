"""The entry point of `bfcox`: run a subcommand, and print its result or error."""

import atexit
import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import bfcox
from bfcox.api.options.reading import read_options
from bfcox.api.options.shell import ShellOptions
from bfcox.base.errors import BfcoxError, InputError, format_suggestion
from bfcox.base.files import write_csv
from bfcox.base.values import match_choice
from bfcox.cli.commands import COMMANDS
from bfcox.cli.parsing import parse_arguments
lazy from bfcox.reporting.plots.figures import save_plot


def main(arguments: Sequence[str] | None = None) -> int:
    """Return the exit status: 0, 1 for a failed estimate, 2 for bad input, 130 for Ctrl-C."""
    if arguments is None:
        _configure_process()
    try:
        _run_command(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return _report_error("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        return _report_error(str(error), 2)
    except BfcoxError as error:
        return _report_error(str(error), 1)
    except MemoryError:
        return _report_error("there is not enough memory for this input", 1)
    return 0


def _configure_process() -> None:
    # Handle SIGTERM like SIGINT, so that temporary files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # After an error or an interruption, joblib warns that it cancelled the other tasks, and its
    # helper process that it cleaned up after them. Both would obscure the error.
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Starting BLAS threads and garbage collection over the imported modules, also at exit, would
    # take a third of a short run. Parallel work uses whole tasks instead of those threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def _report_error(message: str, status: int) -> int:
    print(f"bfcox: {message}", file=sys.stderr)
    return status


def _run_command(arguments: list[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "--version"):
        print(f"bfcox {bfcox.__version__}" if name == "--version" else _format_overview())
        return
    if name not in COMMANDS:
        raise InputError(f"There is no command '{name}'.{format_suggestion(name, COMMANDS)}")
    command = COMMANDS[name]
    keywords = parse_arguments(name, command, arguments[1:])
    shell_options = ShellOptions(
        **{key: keywords.pop(key) for key in ShellOptions.declared if key in keywords}
    )
    plot_kind = shell_options.plot_kind and match_choice(
        "plot_kind", shell_options.plot_kind, command.plot_kinds
    )
    if name == "report":
        keywords.setdefault("output", "bfcox-report.html")
    output_paths = tuple(path for path in (shell_options.plot, shell_options.table) if path)
    result = command.run(read_options(command.options_class, keywords, output_paths))
    if shell_options.plot:
        save_plot(result, shell_options.plot, plot_kind)
    if shell_options.table:
        write_csv(shell_options.table, result.to_frame())
    print(
        json.dumps(result.to_dict(), allow_nan=False) if shell_options.json else result, flush=True
    )


def _format_overview() -> str:
    commands = "\n".join(f"  {name:<12} {command.summary}" for name, command in COMMANDS.items())
    return (
        f"usage: bfcox COMMAND [options]\n\n{bfcox.__doc__}\n\ncommands:\n{commands}\n\n"
        "`bfcox COMMAND --help` lists a command's options; `bfcox --version` gives the version."
    )
