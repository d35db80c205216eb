"""`bfcox.setup_stan`."""

from bfcox.api.options.runtime import SetupStanOptions
from bfcox.api.public_api import public_api
from bfcox.sampling.stan.setup import StanSetup, prepare_stan


@public_api(SetupStanOptions)
def setup_stan(options: SetupStanOptions) -> StanSetup:
    """Get Stan ready ahead of its first use, after which no network is needed.

    Installs CmdStan unless you have one, and compiles bfcox's programs. What is done already is
    not done again.

    Returns
    -------
    StanSetup
        The directory and `version` of the `cmdstan` in use, the `programs` that are compiled, and
        the directory of the `bridgestan` source, or None.

    Examples
    --------
    >>> bfcox.setup_stan().programs
    ('joint', 'survival')
    """
    return prepare_stan(compile_programs=not options.no_compile, with_bridgestan=options.bridgestan)
