"""Writing a design's plan file and protocol page."""

from dataclasses import replace
from pathlib import Path

from bfcox.api.command_line import format_command_line
from bfcox.api.options.design import DesignOptions
from bfcox.api.plan_file import serialise_plan, validate_plan_overwrite
from bfcox.api.resolve.design import resolve_design
from bfcox.base.files import validate_outputs, write_text
from bfcox.planning.design import plan_trial
from bfcox.planning.results import Design
from bfcox.priors.summary import summarise_prior
lazy from bfcox.reporting.pages.protocol import render_protocol_page


def write_protocol(options: DesignOptions, plan_path: Path) -> Design:
    """Solve the design, and write its plan and, if there is an `output`, its page."""
    # A `plan_path` derived from `output` has not been validated with the other output paths.
    inputs = [options.plan.path] if options.plan else []
    validate_outputs([path for path in (options.output, plan_path) if path], inputs)
    validate_plan_overwrite(plan_path)
    design = plan_trial(resolve_design(options))
    plan = serialise_plan(design, options, plan_path)
    validate_plan_overwrite(plan_path, plan)
    if options.output:
        page = render_protocol_page(
            design,
            summarise_prior(design.prior),
            title=options.title,
            allocation=options.allocation,
            time_unit=options.time_unit,
            command=format_command_line("design", options),
            plan=plan,
            plan_name=plan_path.name,
        )
        write_text(options.output, page)
    write_text(plan_path, plan)
    output = str(options.output) if options.output else None
    return replace(design, output=output, saved_plan=str(plan_path))
