"""Worked example: from published hazard ratios to a prior for an oncology trial of 300 events.

python scripts/elicit_prior.py [OUTPUT_DIRECTORY]
"""

import sys
from pathlib import Path

import bfcox
from bfcox.base.files import shipped

output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "bfcox-prior")

# `mine` does this for every abstract of a database export. The sentence is made up.
(triple,) = bfcox.extract("Fewer patients died (hazard ratio, 0.72; 95% CI, 0.58 to 0.89).")
print(f"Extracted HR {triple.hr}, {triple.level:g}% CI {triple.lower} to {triple.upper}\n")

# With abstracts of your own: estimates = bfcox.mine("pubmed.nbib", keep_all=True)
estimates = shipped("corpus") / "estimates.csv"
print(bfcox.elicit(estimates, analysis="funnel"), end="\n\n")

elicited = bfcox.elicit(
    estimates,
    output_directory / "prior.json",
    subfield="oncology",
    design="randomised",
    pooling="selection",
    events=300,
)
print(elicited, end="\n\n")
bfcox.plot(elicited).figure.savefig(output_directory / "prior.png")

# The Bayes factor of a made-up result under the new prior.
print(bfcox.bayes_factor(hr=triple.hr, ci=(triple.lower, triple.upper), prior=elicited))
