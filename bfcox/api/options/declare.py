"""The descriptor that declares an option, and the typed container of a call's options.

    class RuleOptions(Options, title="stopping"):
        min_events: IntegerOption[int] = IntegerOption("help text", default=0, minimum=0)

One declaration defines the keyword, the flag, the plan key, their help and their reference entry.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform, get_args

from bfcox.base.errors import InputError, format_suggestion
from bfcox.base.values import format_flag


class Option[Given, Value]:
    """A descriptor that parses a `Given`, or a command-line string, into a `Value`."""

    type_description: str = "value"  # the type, as the documentation describes it
    metavar: str = "V"
    is_variadic = False  # whether, as a positional argument, it takes several values
    name: str
    section: str
    input_type: Any  # the type, as an annotation

    def __init__(
        self,
        help_text: str,
        *,
        default: Any = None,
        metavar: str | None = None,
        in_plan: bool = True,
        kw_only: bool = True,
    ) -> None:
        self.help_text, self.default = help_text, default
        self.in_plan, self.kw_only = in_plan, kw_only
        self.metavar = metavar or self.metavar

    def bind(self, name: str, annotation: Any, section: str) -> None:
        self.name, self.section = name, section
        value_type, *_ = get_args(annotation) or [Any]
        generic_bases = (vars(cls).get("__orig_bases__", ()) for cls in type(self).__mro__)
        input_type = next(
            get_args(base)[0]
            for class_bases in generic_bases
            for base in class_bases
            if get_args(base)[1:]
        )
        self.input_type = value_type if isinstance(input_type, TypeVar) else input_type

    def parse(self, value: Any) -> Any:
        """Parse and validate `value`. Raise an InputError that names the flag if it is invalid."""
        return value

    def get_default(self) -> Any:
        """Return the parsed value of an option that is not set."""
        return None if self.default is None else self.parse(self.default)

    def merge_repeated(self, texts: list[str]) -> Any:
        """Merge the arguments of a repeated flag. By default, repeating it is an error."""
        if len(texts) > 1:
            raise InputError(f"{format_flag(self.name)} is given twice. Give it once.")
        return texts[0]

    def __get__(self, options: Options, owner: object = None) -> Value:
        if options is None:
            return self
        if self.name not in options._values:
            options._values[self.name] = self.get_default()
        value: Value = options._values[self.name]
        return value

    def __set__(self, options: Options, value: Given | None) -> None:
        """Tells a type checker what the keyword accepts."""
        raise AttributeError("Options do not change. Use `replace`.")


class Argument[Given, Value](Option[Given, Value]):
    """An option that may be passed positionally. Declare it with `kw_only=False`."""

    type_description, metavar = "file", "FILE"


@dataclass_transform(kw_only_default=True, field_specifiers=(Argument,), eq_default=False)
class Options:
    """The options of one call, each parsed once. A keyword that is None counts as not set.

    A subclass declares options as attributes, and inherits those of its bases except for `omit`.
    Its `_validate` rejects invalid combinations. That of every base runs first, without `super()`.
    """

    declared: ClassVar[dict[str, Option[Any, Any]]] = {}

    def __init_subclass__(cls, title: str = "options", omit: Iterable[str] = ()) -> None:
        cls.declared = {}
        for base in cls.__bases__:
            cls.declared |= getattr(base, "declared", {})
        annotations = cls.__annotations__  # the first access adds a cache entry to vars(cls)
        for name, option in vars(cls).items():
            if isinstance(option, Option):
                option.bind(name, annotations[name], title)
                cls.declared[name] = option
        for name in omit:
            del cls.declared[name]

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._initialise(self.bind_arguments(arguments, keywords), plan_values={})

    @classmethod
    def bind_arguments(
        cls, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Map a call's positional and keyword arguments to option names, dropping None values."""
        positional_names = [name for name, option in cls.declared.items() if not option.kw_only]
        if (
            len(arguments) > len(positional_names)
            or keywords.keys() & positional_names[: len(arguments)]
        ):
            raise TypeError(
                f"Only {' and '.join(positional_names) or 'nothing'} may be given without a name."
            )
        for name in keywords:
            if name not in cls.declared:
                raise InputError(
                    f"There is no option '{name}' here.{format_suggestion(name, cls.declared)}"
                )
        raw_values = {**dict(zip(positional_names, arguments, strict=False)), **keywords}
        return {name: value for name, value in raw_values.items() if value is not None}

    @classmethod
    def from_plan(cls, plan_values: Mapping[str, Any], keywords: Mapping[str, Any]) -> Self:
        """Build the options from `keywords`, with `plan_values` for those that the call omits."""
        options = cls.__new__(cls)
        # A plan's `hr` is a design's, and not the published result of the same name.
        plan_keys = [name for name, option in cls.declared.items() if option.in_plan]
        options._initialise(
            keywords, {name: plan_values[name] for name in plan_values if name in plan_keys}
        )
        return options

    def _initialise(self, keywords: Mapping[str, Any], plan_values: Mapping[str, Any]) -> None:
        self.keywords = dict(keywords)  # unparsed, as the caller passed them
        self._values: dict[str, Any] = {}
        self._raw_values = self._expand({**plan_values, **keywords})
        for name, value in self._raw_values.items():
            self._values[name] = self.declared[name].parse(value)
        for base in reversed(type(self).__mro__):
            if "_validate" in vars(base):
                vars(base)["_validate"](self)

    def _expand(self, raw_values: dict[str, Any]) -> dict[str, Any]:
        """Return the raw values with those that they imply added. Runs before parsing."""
        return raw_values

    def is_set(self, *names: str) -> bool:
        """Whether the call or its plan sets any of `names`."""
        return any(name in self._raw_values for name in names)

    def is_set_by_caller(self, name: str) -> bool:
        """Whether the call itself sets `name`, regardless of its plan."""
        return name in self.keywords

    def list_set_options(self, group: type[Options]) -> list[str]:
        """List the options of `group` that the call or its plan sets."""
        return [name for name in group.declared if name in self._raw_values]

    def validate_unset(self, *names: str, reason: str, in_plan: bool = True) -> None:
        """Raise an InputError with `reason` if any of `names` is set.

        A value from the plan counts only if `in_plan` is true and the plan is not locked. Pass
        `in_plan=False` for options that a plan may hold for another command.
        """
        for name in names:
            if self.is_set_by_caller(name) or (
                in_plan and self.is_set(name) and not self._is_plan_locked()
            ):
                raise InputError(f"{format_flag(name)} {reason}")

    def _is_plan_locked(self) -> bool:
        """Whether the plan already has an audit log, so that unused keys cannot be removed."""
        return False

    def replace(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied; None unsets an option. Skips `_validate`."""
        options = copy(self)
        unchanged = self._values.keys() - changes.keys()
        new_values = {name: value for name, value in changes.items() if value is not None}
        options._raw_values = {
            name: raw_value for name, raw_value in self._raw_values.items() if name in unchanged
        } | new_values
        options._values = {name: self._values[name] for name in unchanged}
        for name, value in new_values.items():
            options._values[name] = getattr(type(self), name).parse(value)
        return options

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._raw_values)})"
