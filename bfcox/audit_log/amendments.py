"""Amending the plan of a running trial, and the effects on its error rates that are logged."""

from collections.abc import Sequence

from bfcox.audit_log.history import History, LoggedLook
from bfcox.audit_log.plan_snapshot import (
    Change,
    compare_comparison_plans,
    compare_plans,
    find_renamed_comparisons,
    has_new_prior_formulas,
    merge_prior_formulas,
    split_comparisons,
)
from bfcox.audit_log.serialisation import serialise_change
from bfcox.audit_log.spec import LogSpec
from bfcox.audit_log.storage import RecordChain
from bfcox.base.errors import InputError, format_list

_EFFECTS = {
    "comparisons": (
        "A comparison that is added, or given the alpha of one that is dropped, may have been"
        " chosen for its results: the total alpha then no longer bounds the type I error."
    ),
    "schedule": (
        "Looks or events added or moved in the light of a trend can raise the type I error,"
        " even under a spending function. Fewer events lower the power."
    ),
    "thresholds": (
        "A threshold for H1 that is easier to cross raises the type I error, and a harder one"
        " lowers the power. One for H0 or harm that is easier to cross lowers the power too."
    ),
    "data": (
        "If this changes who or what is counted, later looks do not build on the earlier ones as"
        " the boundaries assume. Chosen with the results in view, it can raise the type I error."
    ),
    "analysis": (
        "A prior, hypothesis or model chosen with the results in view can raise the type I error"
        " far above the design's, and the Bayes factor then overstates the evidence."
    ),
}
_UNCHANGED = "No decision depends on what changed, so the error rates are as they were."


def check_plan(chain: RecordChain, log: LogSpec) -> None:
    """Raise if the current plan differs from the latest plan in the log."""
    if changes := compare_plans(chain.latest_plan, log.snapshot):
        raise InputError(
            f"The plan has changed since it was logged: {'; '.join(map(str, changes))}. Restore it,"
            " or log the change with `bfcox monitor`, --amend and a --reason."
        )


def with_prior_formulas(chain: RecordChain, log: LogSpec) -> RecordChain:
    """Append a record with the formulas of any priors that the logged plan lacks.

    Format version 1 did not store nuisance priors, and the file of a design prior may become
    available only after the first look.
    """
    old = chain.latest_plan
    new = merge_prior_formulas(old, log.snapshot)
    if not has_new_prior_formulas(old, new):
        return chain
    return chain.with_amendment({"reason": None, "changes": [], "effects": [], "plan": new})


def append_amendment(chain: RecordChain, log: LogSpec, reason: str) -> RecordChain:
    """Append the plan's changes as an amendment. Repeating an amendment returns `chain` itself."""
    old = chain.latest_plan
    new = merge_prior_formulas(old, log.snapshot)
    if not (changes := compare_plans(old, new)):
        if any(reason == earlier["reason"] for earlier in chain.amendments):
            return chain
        raise InputError("The plan is as the log has it: there is nothing to --amend.")
    history = History.from_chain(chain)
    unblinded_looks = [
        f"look {len(looks)}" + (f" of {name}" if name else "")
        for name in history.comparisons
        if (looks := history.list_looks(name))
    ]
    return chain.with_amendment(
        {
            "reason": reason,
            "changes": [serialise_change(change) for change in changes],
            "effects": _describe_effects(find_subjects(changes, log), unblinded_looks),
            "renamed": list(find_renamed_comparisons(old, new).items()),
            "plan": new,
        }
    )


def is_under_current_plan(look: LoggedLook, log: LogSpec) -> bool:
    """Whether the look's plan equals the current plan in every key that affects a decision."""
    return not find_subjects_since(look, log)


def find_subjects_since(look: LoggedLook, log: LogSpec) -> set[str]:
    """The subjects in which the current plan differs from the look's plan."""
    current = split_comparisons(log.snapshot)[look.comparison]
    return find_subjects(compare_comparison_plans(None, look.plan, current), log)


def _describe_effects(subjects: set[str], unblinded_looks: Sequence[str]) -> list[str]:
    effects = [text for subject, text in _EFFECTS.items() if subject in subjects]
    opening = f"It came after unblinded results, at {format_list(unblinded_looks)}."
    if not effects:
        return [opening, _UNCHANGED]
    return [opening, "The planned error rates are no longer assured.", *effects]


def find_subjects(changes: Sequence[Change], log: LogSpec) -> set[str]:
    """Return the keys of `_EFFECTS` that `changes` affect. Renaming a comparison affects none."""
    subjects = set()
    for change in changes:
        if change.key != "comparison":
            subjects.add(log.key_subjects.get(change.key, "analysis"))
        elif None in (change.was, change.now):
            subjects.add("comparisons")
    return {subject for subject in subjects if subject}
