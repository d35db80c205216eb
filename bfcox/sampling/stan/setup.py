"""Installation and compilation ahead of Stan's first use."""

from dataclasses import dataclass

from bfcox.base.files import shipped
from bfcox.base.results import Result
from bfcox.sampling.stan.bridgestan_source import build_library, ensure_source, find_source
from bfcox.sampling.stan.install import get_cache_directory
from bfcox.sampling.stan.toolchain import compile_program, find_toolchain

_BRIDGESTAN_PROGRAM = "survival"


@dataclass(frozen=True, repr=False)
class StanSetup(Result):
    """The CmdStan in use, the programs compiled with it, and BridgeStan's source if it is used."""

    cmdstan: str
    version: str
    installed_by_bfcox: bool
    cache: str
    programs: tuple[str, ...]
    bridgestan: str | None = None

    json_keys = "cmdstan version installed_by_bfcox cache programs bridgestan"
    text_module = "stan_setup"


def prepare_stan(*, compile_programs: bool, with_bridgestan: bool) -> StanSetup:
    """Install CmdStan if necessary; optionally download BridgeStan and compile the programs."""
    source = ensure_source() if with_bridgestan else find_source()
    toolchain = find_toolchain()
    files = shipped("stan").glob("*.stan") if compile_programs else []
    programs = sorted(file.stem for file in files)
    for program in programs:
        compile_program(program)
    if source and programs:
        build_library(_BRIDGESTAN_PROGRAM, source)
    return StanSetup(
        cmdstan=str(toolchain.cmdstan),
        version=toolchain.version,
        installed_by_bfcox=toolchain.prefix is not None,
        cache=str(get_cache_directory() / "programs"),
        programs=tuple(programs),
        bridgestan=str(source) if source else None,
    )
