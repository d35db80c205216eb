"""Text of a `StanSetup`."""

from bfcox.base.presentation import register_formatter
from bfcox.sampling.stan.setup import StanSetup


@register_formatter(StanSetup)
def format_stan_setup(setup: StanSetup) -> str:
    owner = "installed by bfcox" if setup.installed_by_bfcox else "your own"
    lines = [f"CmdStan {setup.version} ({owner}) is ready in {setup.cmdstan}"]
    if setup.bridgestan:
        lines.append(f"BridgeStan's source is in {setup.bridgestan}")
    if setup.programs:
        lines.append(f"Compiled into {setup.cache}: {', '.join(setup.programs)}")
    return "\n".join(lines)
