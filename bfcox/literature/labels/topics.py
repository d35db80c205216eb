"""Label the conditions that a study is about, from a fixed vocabulary."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from bfcox.base.errors import InputError, format_list, format_suggestion

CANCER = "cancer"
OPENING_LENGTH = 300  # characters: about the two sentences in which an abstract states its subject

_TUMOUR = r"(?:cancers?|\w*carcinomas?|neoplasms?|tumou?rs?|malignanc\w+|squamous cell)"


def _build_cancer_pattern(site: str) -> str:
    return rf"(?:{site}) (?:(?:and|or) \w+ |cell |tract |junction |ductal )?{_TUMOUR}"


# Patterns for lower-case words separated by single spaces. They also match the MeSH headings.
_CANCERS = {
    "biliary cancer": _build_cancer_pattern("biliary|gallbladder|bile duct")
    + r"|cholangiocarcinomas?",
    "bladder cancer": _build_cancer_pattern("bladder|urothelial"),
    "brain cancer": _build_cancer_pattern("brain") + r"|gliomas?|glioblastomas?|medulloblastomas?",
    "breast cancer": _build_cancer_pattern("breast") + "|tnbc",
    "cervical cancer": _build_cancer_pattern("cervical|cervix"),
    "colorectal cancer": _build_cancer_pattern("colorectal|colon|colonic|rectal") + "|mcrc",
    "endometrial cancer": _build_cancer_pattern("endometrial"),
    "gastric cancer": _build_cancer_pattern("gastric|stomach|gastro ?o?esophageal"),
    "head and neck cancer": _build_cancer_pattern(
        r"head and neck|\w*pharyngeal|laryngeal|oral|mouth"
    )
    + r"|(?:carcinoma|cancer) of (?:the )?head and neck|hnscc",
    "kidney cancer": _build_cancer_pattern("renal|kidney") + "|carcinoma renal cell|m?rcc",
    "leukaemia": r"leuka?emias?|aml|cll|cml",
    "liver cancer": _build_cancer_pattern("liver|hepatocellular") + "|carcinoma hepatocellular|hcc",
    "lung cancer": _build_cancer_pattern("lung")
    + r"|n?sclc|small cell lung|(?:adeno)?carcinoma of (?:the )?lung",
    "lymphoma": r"(?<!anaplastic )lymphomas?|hodgkin disease|dlbcl",
    "melanoma": r"melanomas?",
    "mesothelioma": r"mesotheliomas?",
    "myeloma": r"myelomas?",
    "oesophageal cancer": _build_cancer_pattern("(?<!gastro )o?esophageal"),
    "ovarian cancer": _build_cancer_pattern("ovarian") + "|carcinoma ovarian",
    "pancreatic cancer": _build_cancer_pattern("pancreatic|pancreas")
    + "|carcinoma pancreatic|pdac",
    "prostate cancer": _build_cancer_pattern("prostate|prostatic") + "|m?crpc",
    "sarcoma": r"\w*sarcomas?",
    "thyroid cancer": _build_cancer_pattern("thyroid"),
}
_CONDITIONS = _CANCERS | {
    CANCER: r"cancers?|\w*carcinomas?|neoplasms?|tumou?rs?(?! necrosis)|malignanc\w+"
    r"|\w+blastomas?|myelodysplastic",
    "asthma": r"asthma",
    "atrial fibrillation": r"atrial fibrillation",
    "cardiomyopathy": r"cardiomyopath\w+",
    "copd": r"copd|chronic obstructive",
    "coronary disease": r"coronary (?:artery|heart|disease|syndromes?|intervention|stents?)"
    r"|myocardial (?:infarction|ischa?emia)|ischa?emic heart disease|n?stemi|angina",
    "covid-19": r"covid ?19|sars cov 2|coronavirus disease",
    "dementia": r"dementias?|alzheimer",
    "depression": r"(?<!st )(?<!segment )depression|depressive",
    "diabetes": r"(?<!without )diabetes|(?<!non )diabetics?",
    "epilepsy": r"epilepsy",
    "fracture": r"fractures?|osteoporosis",
    "heart failure": r"heart failure|hf[pr]ef",
    "hiv": r"hiv",
    "hypertension": r"(?<!pulmonary )(?<!pulmonary arterial )(?<!portal )(?<!ocular )"
    r"(?<!intracranial )hypertensi(?:on|ve)(?! pulmonary| portal)",
    "inflammatory bowel disease": r"inflammatory bowel|crohn|ulcerative colitis|colitis ulcerative",
    "kidney disease": r"(?:kidney|renal) (?:diseases?|failure|insufficiency|injury)"
    r"|(?:ha?emo)?dialysis|nephropath\w+|ckd",
    "liver disease": r"liver diseases?|cirrhosis|(?:steato)?hepatitis",
    "multiple sclerosis": r"multiple sclerosis",
    "schizophrenia": r"schizophrenia|psychosis",
    "sepsis": r"sepsis|septic shock|shock septic",
    "stroke": r"strokes?(?! volume)|(?:intra)?cerebral (?:infarction|ha?emorrhage)",
    "tuberculosis": r"tuberculosis",
    "valve disease": r"aortic (?:valve|stenosis)|(?:aortic|mitral|tricuspid) regurgitation"
    r"|(?:mitral|tricuspid) valve",
    "venous thromboembolism": r"venous thrombo\w+|vein thrombosis|pulmonary embolism",
}
TOPICS = tuple(sorted(_CONDITIONS))
_SYNONYMS = {
    "af": "atrial fibrillation",
    "chronic obstructive pulmonary disease": "copd",
    "coronary artery disease": "coronary disease",
    "coronary heart disease": "coronary disease",
    "covid": "covid-19",
    "covid 19": "covid-19",
    "diabetes mellitus": "diabetes",
    "multiple myeloma": "myeloma",
    "oncology": CANCER,
    "prostatic cancer": "prostate cancer",
    "renal cancer": "kidney cancer",
    "stomach cancer": "gastric cancer",
    "vte": "venous thromboembolism",
}


def find_topics(title: str, opening: str = "", subjects: Iterable[str] = ()) -> tuple[str, ...]:
    """Return the topics in `title` and `subjects` or, if there are none, in `opening`.

    If the only topic is "cancer", the specific cancers in `opening` are added.
    """
    topics = _match_topics("; ".join([title, *subjects]))
    if topics <= {CANCER}:
        opening_topics = _match_topics(opening[:OPENING_LENGTH])
        topics |= opening_topics & _CANCERS.keys() if topics else opening_topics
    if topics & _CANCERS.keys():
        topics.add(CANCER)
    return tuple(sorted(topics))


def normalise_topic(text: str) -> str:
    """Normalise case, hyphens, spelling and synonyms. A user's table may have other topics."""
    name = _normalise_text(text).replace("leukemia", "leukaemia")
    name = re.sub(r"\besophageal", "oesophageal", name)
    name = re.sub(r"\b(?:neoplasms?|cancers)$", CANCER, name)  # as MeSH has them
    return _SYNONYMS.get(name, name)


def validate_topics(names: Iterable[str], known_names: Collection[str] = TOPICS) -> frozenset[str]:
    """Return the normalised `names`; raise `InputError` if one is not in `known_names`."""
    topics = frozenset(map(normalise_topic, names))
    if unknown := sorted(topics.difference(known_names)):
        name = unknown[0]
        broader_topics = _match_topics(f"{name} cancer") - {CANCER}  # for "NSCLC", or just "lung"
        hint = (
            f" Did you mean '{min(broader_topics)}'?"
            if broader_topics
            else format_suggestion(name, list(known_names))
        )
        raise InputError(
            f"--topic knows no '{name}'.{hint} The topics: {format_list(sorted(known_names), 80)}."
        )
    return topics


def _match_topics(text: str) -> set[str]:
    normalised = _normalise_text(text)
    return {name for name, pattern in _compile_patterns().items() if pattern.search(normalised)}


def _normalise_text(text: str) -> str:
    return re.sub(r"[^\w;.]+|_", " ", text.lower()).strip()


@cache
def _compile_patterns() -> dict[str, re.Pattern[str]]:
    return {name: re.compile(rf"\b(?:{pattern})\b") for name, pattern in _CONDITIONS.items()}
