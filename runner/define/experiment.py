"""An experiment: a function that plays one round, and all that is declared about it."""

import inspect
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from rollbook.define.outcomes import declared_columns
from rollbook.define.parameters import Between, Parameter, read_parameters
from rollbook.define.quantities import parse_count
from rollbook.errors import InputError, brief, suggest
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.rounds.columns import Params, Scalar, check_column_names, find_column

Function = Callable[..., Any]
Hook = TypeVar("Hook", bound=Function)


Possible = Between | Collection[float]


@dataclass(frozen=True)
class TableSpec:
    function: Function
    columns: tuple[str, ...]
    shows: tuple[str, ...] = ()  # parameters that its own columns show
    across: str | None = None


@dataclass(frozen=True)
class WideLayout:
    column: str
    across: str
    headers: dict[Scalar, str]  # by the parameter's stored value
    cap: int | None


@dataclass
class Declarations:
    """What an experiment adds through its decorators."""

    tables: dict[str, TableSpec] = field(default_factory=dict)
    plots: dict[str, Function] = field(default_factory=dict)
    kernel: Function | None = None
    check: Function | None = None
    exact: Function | None = None
    finding: Function | None = None
    wide: WideLayout | None = None
    possible: dict[str, Possible | Callable[..., Possible]] = field(default_factory=dict)


class Experiment:
    """Made by `@rollbook.experiment`. Calling it calls the plain function."""

    def __init__(
        self,
        function: Function,
        *,
        compile: bool = False,
        batch: int | None = None,
        name: str | None = None,
        version: int | None = None,
        sweep: Mapping[str, Iterable[object]] | None = None,
        covariances: Sequence[tuple[str, str]] = (),
    ) -> None:
        function = getattr(function, "py_func", function)  # under numba's own decorator
        if not inspect.isfunction(function):
            raise InputError(f"an experiment is a Python function, which {brief(function)} is not.")
        if compile and batch is not None:
            raise InputError("an experiment takes compile=True or batch=, not both.")
        self.function = function
        self.name = name or function.__name__
        self.compile = compile
        self.batch = None if batch is None else parse_count(batch, "batch", most=MAX_CHUNK_ROUNDS)
        self.version = version
        self.sweep = dict(sweep or {})
        self.covariances = tuple(covariances)
        self.declared = Declarations()
        self.methods: dict[str, Function] = {}
        self.named_values: dict[str, dict[str, object]] = {}  # by parameter, then by name
        self.__doc__ = function.__doc__

        slots = list(inspect.signature(function).parameters.values())
        leading = 1 if batch is None else 2
        if len(slots) < leading:
            needs = "a random stream" if batch is None else "a Generator and a size"
            raise InputError(f"{self.name} must take {needs} before its parameters.")
        hints = resolved_hints(function, [*(slot.name for slot in slots[leading:]), "return"])
        self.parameters = read_parameters(slots[leading:], hints)
        try:
            self.columns = declared_columns(hints.get("return"))
        except NameError:  # a field's type is not visible from here: the first rounds will tell
            self.columns = None
        if self.columns:
            check_column_names([column.name for column in self.columns])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<experiment {self.name}>"

    def table(
        self,
        name: str,
        *,
        columns: Sequence[str],
        shows: Sequence[str] = (),
        across: str | None = None,
    ) -> Callable[[Hook], Hook]:
        """Declare a table. The first is the default.

        The function takes a `Cell`, or with `across` the list of cells that differ in that
        parameter alone, and yields rows and `Note`s. Its other parameters are the table's options.
        """

        def declare(function: Hook) -> Hook:
            self.declared.tables[name] = TableSpec(function, tuple(columns), tuple(shows), across)
            return function

        return declare

    def plot(self, name: str) -> Callable[[Hook], Hook]:
        """Declare a plot, a function of matplotlib axes and `Results`."""

        def declare(function: Hook) -> Hook:
            self.declared.plots[name] = function
            return function

        return declare

    def finding(self, function: Hook) -> Hook:
        """Declare the function that puts the results in a sentence, for reports."""
        self.declared.finding = function
        return function

    def exact(self, function: Hook) -> Hook:
        """Declare the function from a cell's parameters to the exact means, by column."""
        self.declared.exact = function
        return function

    def check(self, function: Hook) -> Hook:
        """Declare a function of the parameters that raises ValueError for a bad combination."""
        self.declared.check = function
        return function

    def kernel(self, function: Hook) -> Hook:
        """Declare a tuned twin of a compiled experiment, which plays a whole `Tile` at once.

        It returns an array for each column, then a boolean array of the rounds that it leaves to
        the plain function.
        """
        if not (self.compile and self.columns):
            raise InputError(
                "a kernel needs compile=True and a return type that gives the columns."
            )
        self.declared.kernel = function
        return function

    def wide(
        self, column: str, *, across: str, headers: Mapping[Any, str], cap: int | None = None
    ) -> None:
        """Declare the layout of wide files: `column`, under a header for each value of `across`.

        With `cap`, larger values are written as ">cap", and `import` takes such bounds.
        """
        kind = find_column(self.columns or (), column).kind
        if cap is not None and kind not in ("int", "float"):
            raise InputError(f"a cap needs a column of numbers, which {column} is not.")
        check_column_names(list(headers.values()))
        stored = {self.parameter(across).stored(value): name for value, name in headers.items()}
        self.declared.wide = WideLayout(column, across, stored, cap)

    def possible(self, **ranges: Possible | Callable[..., Possible]) -> None:
        """Declare the values that outcomes can take, so that `import` refuses any other.

        Each is a `Between`, a collection, or a function of the parameters that returns one.
        """
        for name in ranges:
            if not find_column(self.columns or (), name).numeric:
                raise InputError(f"{name} is text, which has no range. Make it an Enum.")
        self.declared.possible |= ranges

    @property
    def defaults(self) -> Params:
        return {name: p.default for name, p in self.parameters.items() if not p.required}

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            hint = suggest(str(name), self.parameters)
            raise InputError(f"{self.name} has no parameter {brief(name)}. {hint}")
        return self.parameters[name]

    def complete(self, given: Params) -> Params:
        """A whole, valid cell, in the order of the signature."""
        for name, parameter in self.parameters.items():
            if parameter.required and name not in given:
                raise InputError(f"{self.name} needs a value for {name}. Add {name}=VALUE.")
        params = {name: given.get(name, p.default) for name, p in self.parameters.items()}
        if self.declared.check:
            arguments = self.arguments(params)
            try:
                self.declared.check(**arguments)
            except ValueError as error:
                raise InputError(f"{self.name}: {error}") from None
        return params

    def arguments(self, params: Params) -> dict[str, Any]:
        """Stored parameters as the function takes them. One added since takes its default."""
        return {
            name: parameter.argument(params.get(name, parameter.default))
            for name, parameter in self.parameters.items()
        }


def resolved_hints(function: Function, names: Sequence[str]) -> dict[str, Any]:
    """Resolved one at a time, so that a name imported only for type checkers does no harm."""
    hints: dict[str, Any] = {}
    written = inspect.get_annotations(inspect.unwrap(function))
    for name in set(names) & set(written):
        holder = type("Holder", (), {"__annotations__": {name: written[name]}})
        scope = inspect.unwrap(function).__globals__
        try:
            hints |= typing.get_type_hints(holder, scope, {}, include_extras=True)
        except NameError:
            continue
    return hints


@overload
def experiment(function: Function, /) -> Experiment: ...
@overload
def experiment(
    *,
    compile: bool = False,
    batch: int | None = None,
    name: str | None = None,
    version: int | None = None,
    sweep: Mapping[str, Iterable[object]] | None = None,
    covariances: Sequence[tuple[str, str]] = (),
) -> Callable[[Function], Experiment]: ...
def experiment(function: Function | None = None, /, **options: Any) -> Any:
    """Make a function an experiment.

    compile: it takes a `Stream`, and numba compiles it.
    batch: it takes a Generator and a size, and returns arrays of this many rounds.
    name: its name in `runs`, if not the function's.
    version: for an installed experiment, the version of its rules, in place of a fingerprint.
    sweep: values to sweep for a parameter that the user does not give.
    covariances: pairs of integer columns whose covariance its tables need.
    """
    if function is None:
        return lambda function: Experiment(function, **options)
    return Experiment(function, **options)
