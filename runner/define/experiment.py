"""An experiment: a function that plays one round, and all that is declared about it."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, overload

from rollbook.define.annotations import resolved_hints, slots_of
from rollbook.define.calling import (
    METHOD,
    SEED_NAMES,
    SIZE_NAMES,
    leading_count,
    seed_name,
    told_size,
)
from rollbook.define.inputs import Inputs
from rollbook.define.methods import function_of, variants_of
from rollbook.define.outcomes import declared_columns
from rollbook.define.parameters import Between, Parameter, cannot_be_typed, read_parameters
from rollbook.define.quantities import parse_count
from rollbook.define.seeding import takes_no_generator
from rollbook.define.spec import SEEDINGS, RunSpec, one_of, read_analysis
from rollbook.define.tables import Headline, TableSpec, usual_errors
from rollbook.errors import InputError, brief, suggest
from rollbook.limits import MAX_CHUNK_ROUNDS
from rollbook.rounds.columns import Column, Params, Scalar, check_column_names, find_column

Function = Callable[..., Any]
Hook = TypeVar("Hook", bound=Function)
Possible = Between | Collection[float]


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
    headline: Headline | None = None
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
        seeding: str | None = None,
        analysis: Mapping[str, Any] | None = None,
        estimands: Mapping[str, Mapping[str, str | float]] | None = None,
        inputs: Mapping[str, object] | None = None,
        correlate: Mapping[Any, float] | None = None,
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
        self._declared_seeding = None if seeding is None else one_of(*SEEDINGS)(seeding, "seeding")
        self.seeding = self._declared_seeding or "generator"  # until a run settles it
        self.streamed = False  # whether the run has asked for a Stream's draws
        self.analysis = read_analysis(analysis or {})
        self.analysis |= read_analysis({"estimands": estimands or {}})
        self.generators: Sequence[tuple[str, Any]] = ()  # that outlive a round, once they are found
        self.libraries: set[str] | None = None  # that a round can reach, likewise
        self.declared = Declarations()
        self.methods: dict[str, Function] = {}
        self.method_values: dict[str, dict[str, object]] = {}  # from a method's own sweep
        # When a notebook's cell is run again, its name still stands for the earlier experiment.
        earlier = function.__globals__.get(function.__name__)
        self.earlier_methods: tuple[str, ...] = ()
        if isinstance(earlier, Experiment) and earlier.function is not function:
            self.earlier_methods = tuple(earlier.methods) or earlier.earlier_methods
        self.named_values: dict[str, dict[str, object]] = {}  # by parameter, then by name
        self.__doc__ = function.__doc__
        self.slot_names = [slot.name for slot in slots_of(function)]
        given = RunSpec(inputs=inputs, correlate=correlate)
        self.inputs = Inputs().with_given(self.slot_names, given.inputs, given.correlate)
        if self.inputs:
            self.seeding = self.seeding_for((), self.inputs.laws)
        self._read_signature(self.sweep)

    def _read_signature(self, sweep: Mapping[str, object]) -> None:
        self.size = told_size(self.function, self.seeding, self.batch, self.inputs.laws)
        slots = slots_of(self.function)[leading_count(self.seeding, self.size) :]
        seeds = [slot for slot in slots if slot.name in SEED_NAMES and self.seeding == "argument"]
        slots = [slot for slot in slots if slot not in seeds[:1]]
        hints = resolved_hints(self.function, [*(slot.name for slot in slots), "return"])
        self.parameters = read_parameters(slots, hints)
        self._untyped = [slot.name for slot in slots if slot.name not in self.parameters]
        self.drawn = {n: self.parameters.pop(n) for n in self.inputs.laws if n in self.parameters}
        self._of_laws = self.inputs.own_parameters(self.parameters)
        self.parameters |= {name: Parameter(name, None, required=True) for name in self._of_laws}
        for name, values in sweep.items():
            if self._are_named(name, values):
                assert isinstance(values, Mapping)
                self.named_values = self.named_values | {
                    name: self.named_values.get(name, {})
                    | {str(key): value for key, value in values.items()}
                }
        for name, named in self.named_values.items():
            self.parameters[name] = Parameter(name, "str", required=True, choices=tuple(named))
        self.columns: tuple[Column, ...] | None = None
        if self.methods:
            self.parameters[METHOD] = Parameter(
                METHOD, "str", required=True, choices=tuple(self.methods)
            )
        elif columns := declared_columns(hints.get("return")):
            check_column_names([column.name for column in columns])
            self.columns = self.inputs.beside(columns)

    def _are_named(self, name: str, values: object) -> bool:
        """A mapping's keys are the values themselves where the parameter plainly takes them."""
        known = self.parameters.get(name)
        if not (isinstance(values, Mapping) and known and known.kind):
            return isinstance(values, Mapping) and (bool(known) or name in self._untyped)
        if known.kind != "str":
            return all(isinstance(key, str) for key in values)
        if known.required:
            return all(isinstance(value, str) for value in values.values())
        return known.default not in values

    def configured(
        self,
        seeding: str | None = None,
        named_values: Mapping[str, object] | None = None,
        streamed: bool | None = None,
        inputs: Inputs | None = None,
    ) -> Self:
        """As a run uses it. `named_values` is a sweep, of which only the mappings count."""
        sweep = {k: v for k, v in (named_values or {}).items() if isinstance(v, Mapping)}
        is_same = seeding in (None, self.seeding) and streamed in (None, self.streamed)
        if is_same and inputs in (None, self.inputs) and not sweep:
            return self
        other = copy.copy(self)
        other.inputs = self.inputs if inputs is None else inputs
        other.streamed = self.streamed if streamed is None else streamed
        other.seeding = seeding or self.seeding
        other._read_signature(sweep)
        return other

    def seeding_for(self, given: Collection[str], drawn: Collection[str] = ()) -> str:
        """Where a run does not say. It gives values to `given`, and its inputs are `drawn`."""
        if self._declared_seeding or (self.batch and not drawn):
            return self.seeding
        others = {*given, *drawn, *self.sweep, *(SIZE_NAMES if self.batch else ())}
        return "global" if takes_no_generator(self.function, others) else "generator"

    @property
    def is_twinned(self) -> bool:
        """Whether it is ordinary code, whose generators are to draw from a Stream."""
        return self.seeding != "generator" if self.compile else self.streamed

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<experiment {self.name}>"

    @overload
    def method(self, function: Hook, /) -> Hook: ...
    @overload
    def method(self, *, sweep: Mapping[str, Iterable[object]]) -> Callable[[Hook], Hook]: ...
    def method(self, function: Any = None, *, sweep: Any = None) -> Any:
        """Declare a method: a function from the data that the experiment returns to an outcome.

        After the data, it may ask by name for `rng`, for `seed` or `random_state`, and for any of
        the experiment's parameters. With `sweep`, each combination of those values for its own
        parameters is a method, such as `trimmed(trim=0.1)`.
        """
        if function is None:
            return lambda function: self.method(function, sweep=sweep)  # type: ignore[call-overload]
        name = getattr(function, "__name__", "")
        if not (inspect.isfunction(function) and name.isidentifier() and slots_of(function)):
            raise InputError(
                f"a method is a named function of the data, which {brief(function)} is not."
            )
        if self.compile or self.batch:
            raise InputError(f"{self.name} has methods, so it takes no compile= or batch=.")
        if any(slot.name == METHOD for slot in slots_of(self.function)):
            raise InputError(f"{self.name} has methods, so rename its parameter {METHOD!r}.")
        # A notebook's cell that is run again has new code, and replaces its method.
        replaced = [label for label in self.methods if function_of(label) == name]
        earlier = self.methods[replaced[0]] if replaced else function
        if earlier is not function and earlier.__code__ is function.__code__:
            raise InputError(
                f"{self.name} already has a method {name}, made by the same lines. Give each its "
                "own __name__ before you declare it."
            )
        variants = variants_of(function, sweep or {}, [s.name for s in slots_of(self.function)])
        for label in set(replaced) - variants.keys():
            del self.methods[label], self.method_values[label]
        self.methods |= dict.fromkeys(variants, function)
        self.method_values |= variants
        self._read_signature(self.sweep)
        return function

    def table(
        self,
        name: str,
        *,
        columns: Sequence[str],
        shows: Sequence[str] = (),
        across: str | None = None,
        keys: Sequence[str] = (),
        errors: Mapping[str, str | Sequence[str]] | None = None,
        exact: bool | None = None,
    ) -> Callable[[Hook], Hook]:
        """Declare a table. The first is the default.

        The function takes a `Cell`, or with `across` the list of cells that differ in that
        parameter alone, and yields rows and `Note`s. Its other parameters are the table's options.

        `keys` are the columns that say which row is which. `errors` has, by figure, the column of
        its error or those of its interval. `exact` says that a value holds only for all the rounds.
        """
        if exact is None:
            exact = any(column.partition("_")[0] == "exact" for column in columns)
        named = usual_errors(columns) if errors is None else errors
        roles = {name: [of] if isinstance(of, str) else list(of) for name, of in named.items()}

        def declare(function: Hook) -> Hook:
            self.declared.tables[name] = TableSpec(
                function, tuple(columns), roles, tuple(keys), tuple(shows), across, exact
            )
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

    def headline(
        self,
        name: str,
        *,
        let: str | None = None,
        ratio: str | None = None,
        plot: str | None = None,
    ) -> None:
        """Declare the figure that `compare` takes by default: the mean of the column `name`.

        With `let`, that column is derived. With `ratio`, as in "cost/hours", it names that ratio.
        `plot` is the one of its own plots that shows the finding, and so comes first.
        """
        self.declared.headline = Headline(name, let, ratio, plot)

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
        if name in self.inputs.laws:
            raise InputError(f"{name} is an input, so it is drawn for each round. Drop {name}=.")
        if name not in self.parameters and name in self._untyped:
            raise cannot_be_typed(name)
        if name not in self.parameters:
            leading = slots_of(self.function)[: leading_count(self.seeding, None)]
            if name in [slot.name for slot in leading]:
                raise InputError(
                    f"{name} is the first parameter of {self.name}, so it gets the random "
                    "generator. If the function takes none, add --seeding global."
                )
            if self.seeding == "argument" and name == seed_name(self.function):
                raise InputError(f"{name} is no parameter: each round gets its own. Use --seed.")
            hint = suggest(str(name), self.parameters)
            raise InputError(f"{self.name} has no parameter {brief(name)}. {hint}")
        return self.parameters[name]

    def complete(self, given: Params) -> Params:
        """A whole, valid cell, in the order of the signature."""
        for name, parameter in self.parameters.items():
            if parameter.required and name not in given:
                if parameter.is_object:
                    raise cannot_be_typed(name)
                other = ", or --seeding argument" * (name in SEED_NAMES)
                if name in self._of_laws:
                    other = ", or mend the law that names it"
                elif self.inputs:
                    other += ", or give it a law with --input"
                raise InputError(f"{self.name} needs a value for {name}. Add {name}=VALUE{other}.")
        params = {name: given.get(name, p.default) for name, p in self.parameters.items()}
        self.inputs.check(params, self.drawn)
        if self.declared.check:
            arguments = self.arguments(params)
            try:
                self.declared.check(**arguments)
            except ValueError as error:
                raise InputError(f"{self.name}: {error}") from None
        return params

    def arguments(self, params: Params) -> dict[str, Any]:
        """Stored parameters as the function takes them. One added since takes its default."""
        arguments = {
            name: parameter.argument(params.get(name, parameter.default))
            for name, parameter in self.parameters.items()
            if not (self.methods and name == METHOD) and name not in self._of_laws
        }
        return arguments | {n: named[arguments[n]] for n, named in self.named_values.items()}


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
    seeding: str | None = None,
    analysis: Mapping[str, Any] | None = None,
    estimands: Mapping[str, Mapping[str, str | float]] | None = None,
    inputs: Mapping[str, object] | None = None,
    correlate: Mapping[Any, float] | None = None,
) -> Callable[[Function], Experiment]: ...
def experiment(function: Function | None = None, /, **options: Any) -> Any:
    """Make a function an experiment.

    compile: numba compiles it. If it takes a generator, that is a `Stream`.
    batch: it takes a Generator and a size, and returns arrays of this many rounds.
    name: its name in `runs`, if not the function's.
    version: for an installed experiment, the version of its rules, in place of a fingerprint.
    sweep: values to sweep for a parameter that the user does not give, or a mapping from
        names to values of any type.
    covariances: pairs of integer columns whose covariance its tables need.
    seeding: "generator", "global" or "argument", where its parameters do not make that plain.
    analysis: options such as `estimate` and `truth`, for its tables, plots and reports.
    estimands: such options for each of several estimands, by name.
    inputs: for each parameter that is drawn anew in every round, a law such as "normal(100, 15)"
        or a SciPy distribution.
    correlate: rank correlations of inputs, as in {("load", "length"): 0.6}.
    """
    if function is None:
        return lambda function: Experiment(function, **options)
    return Experiment(function, **options)
