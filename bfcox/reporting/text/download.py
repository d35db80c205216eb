"""Text of a `Download`."""

from bfcox.base.errors import format_list
from bfcox.base.formats import format_count
from bfcox.base.presentation import register_formatter
from bfcox.literature.fetching.download import Download
from bfcox.literature.fetching.services import SERVICES


@register_formatter(Download)
def format_download(result: Download) -> str:
    resumed = f" ({result.resumed:,} by an earlier run)" if result.resumed else ""
    abstracts = "" if result.source == "registry" else f", {result.abstracts:,} with an abstract"
    lines = [
        f"{SERVICES[result.source].name} has {result.announced:,} hits for {result.query}",
        f"Fetched {result.records:,} records{resumed}{abstracts}.",
    ]
    if result.missing:
        lines.append(format_shortfall(result))
    lines.append(f"Wrote {result.output}, which `bfcox mine` reads.")
    return "\n".join(lines)


def format_shortfall(result: Download) -> str:
    """State how many of the announced records the service did not send."""
    pmids = f" (PMID {format_list(result.missing_pmids)})" if result.missing_pmids else ""
    return (
        f"The download is {format_count(result.missing, 'record')} short{pmids}: "
        f"{SERVICES[result.source].name} sent fewer than it announced, even when asked again."
    )
