"""Built-in rules that allocate a journal to the nine subfields by the words of its title.

The stems are short enough to match abbreviated titles too (J Clin Oncol). They follow Scimago's
conventions: for example, journals of chest surgery are both cardiology and pulmonary.
"""

import re

from bfcox.literature.journals.names import split_words, strip_subtitle

_CHEST_SURGERY = r"cardio ?thorac|thorac\w* (?:and )?(?:cardiovasc|surg)"

_RULES = {
    "anesthesiology": r"an[ae]{1,2}st(?:h|e[sz])|analg|pain\b|douleur|schmerz|dolor\b|headache",
    "cardiology": (
        r"\w*[ck]ardi[oa]|card\b|heart|circulation\b|circ (?:j|res)|coron|arrhyth|\w*europace"
        r"|(?:endo)?vasc|athero|arterioscl|angiol|hypertens|jacc\b|eurointervention|stroke"
        rf"|electrophysiol|resuscitation|herz|{_CHEST_SURGERY}"
    ),
    "gastroenterology": (
        r"\w*gastr[oi]|gut\b|digest|dig (?:dis|liver|surg|endosc)|bowel|colitis|colon\b|colorect"
        r"|coloproct|aliment|o?esophag|pancreas|pancreatol|hpb\b|helicobacter|endoscopy$"
    ),
    "hematology": (
        r"\w*h[ae]{1,2}mat[oi]|blood\b(?! press)|leuk[ae]{1,2}m|leuk\b|lymphoma|myeloma|thromb"
        r"|ha?emost|ha?emophil|ha?emoglob|hemasphere|transfus|platelets|marrow|vox sang"
    ),
    "immunology": r"(?:auto)?immun|allerg|asthma|aids$",
    "neurology": (
        r"neurol|neurosurg|neuro ?oncol|neuroradiol|neuropath|neurodegen|neuroepidemiol|neurotrauma"
        r"|neurocrit|neuromusc|neurorehabil|neurointerv|stroke|cerebrovasc|brain$|brain inj|epilep"
        r"|seizure|alzheimer|dement|parkinson|mov\w* disord|scler|headache|cephalalg|spin(?:e|al)\b"
        r"|pain$|sleep"
    ),
    "oncology": (
        r"\w*on[ck]ol|onco|\w*cancer|tumou?r|neoplas|carcino|leuk[ae]{1,2}m|leuk\b|lymphoma|melanoma"
        r"|sarcoma|jco\b|esmo\b|jnci\b|jnccn\b|breast$|prostate$|brachyther"
    ),
    "psychiatry": (
        r"\w*psychiat|ment(?:al)? (?:health|dis)|schizophr|affect\w* disord|depress|bipolar|anxiety"
        r"|addict|alcohol|drug (?:and )?alcohol|subst\w* (?:ab)?use|\w*psychopharm|psychosom|suicid"
        r"|psychother|psychogeriatr|psycho ?oncol|psychol\w* med|eat\w* disord|psychopath"
    ),
    "pulmonary": (
        r"pulm|respir|lung|chest\b|thora[cx]|pneumo|bronc|copd\b|tuberc|cyst\w* fibros|asthma$"
        rf"|{_CHEST_SURGERY}"
    ),
}
_PATTERNS = {subfield: re.compile(rf"\b(?:{rule})") for subfield, rule in _RULES.items()}


def infer_subfields(journal: str) -> set[str]:
    title = " ".join(split_words(strip_subtitle(journal[:500]))).lower()
    return {subfield for subfield, pattern in _PATTERNS.items() if pattern.search(title)}
