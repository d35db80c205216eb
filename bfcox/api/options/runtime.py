"""The options of the runtime environment: parallel workers and the Stan installation."""

from bfcox.api.options.declare import Options
from bfcox.api.options.option_types import BooleanOption, IntegerOption, TextOption


class WorkerOptions(Options, title="parallel work"):
    workers: IntegerOption[int | None] = IntegerOption(
        "local cores to use, by default all", maximum=1024, in_plan=False
    )
    scheduler: TextOption[str | None] = TextOption(
        "run the tasks on this Dask scheduler instead", metavar="ADDRESS", in_plan=False
    )

    def _validate(self) -> None:
        if self.scheduler:
            self.validate_unset("workers", reason="has no use with --scheduler, which has its own.")


class SetupStanOptions(Options, title="setting up"):
    no_compile: BooleanOption = BooleanOption(
        "install only, and compile each model on its first use"
    )
    bridgestan: BooleanOption = BooleanOption(
        "also download BridgeStan's source; BridgeStan then evaluates Stan's log densities"
    )
