"""The data options, resolved into a `DataSpec` and loaded."""

from dataclasses import fields
from typing import Any

from bfcox.api.options.data import DataOptions
from bfcox.data.load import TrialData, load_data, require_arm
from bfcox.data.spec import DataSpec


def resolve_data(options: DataOptions) -> DataSpec:
    source = options.data
    resolved = {
        "source": source.loaded.spec.source if _is_trial(source) else source,
        "missing": options.missing if options.is_set("missing") else None,
    }
    names = [field.name for field in fields(DataSpec) if field.name not in resolved]
    return DataSpec(**resolved, **{name: getattr(options, name) for name in names})


def load_patients(options: DataOptions, *, requires_arm: bool = True) -> TrialData:
    """Load the patient data. A `Trial` with no further data options is not loaded again."""
    spec, source = resolve_data(options), options.data
    if requires_arm:
        require_arm(spec)
    if _is_trial(source) and source.list_set_options(DataOptions) == options.list_set_options(
        DataOptions
    ):
        loaded: TrialData = source.loaded
        return loaded
    return load_data(spec)


def _is_trial(source: Any) -> bool:
    """Whether `source` is a `bfcox.Trial`, the only data source that is a `DataOptions`."""
    return isinstance(source, DataOptions)
