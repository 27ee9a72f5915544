"""Telling from a file's header which installed experiment its rounds are of."""

from collections.abc import Iterable, Mapping

from rollbook.define.experiment import Experiment
from rollbook.files.interpret.stacking import in_layout
from rollbook.files.options import ImportOptions
from rollbook.files.read.grid import ROW_NAME
from rollbook.files.read.sheet import Sheet
from rollbook.files.spelling import folded
from rollbook.rounds.columns import ERROR, WARNING, bounds_for


def known_names(experiments: Iterable[Experiment], options: ImportOptions) -> set[str]:
    names = {options.round or "round", options.method or "round", *options.parameters}
    for experiment in experiments:
        names |= {column.name for column in experiment.columns or ()}
        names |= set(experiment.declared.wide.headers.values() if experiment.declared.wide else ())
    return set(map(folded, names))


def recognise(sheet: Sheet, installed: Mapping[str, Experiment]) -> str | None:
    if sheet.about:
        name = sheet.about.experiment
        return name if sheet.about.installed and name in installed else None
    for name, experiment in installed.items():
        layout = experiment.declared.wide
        if layout and 2 * in_layout(sheet, layout) >= len(sheet.fields):
            return name
    names = {folded(field.name) for field in sheet.fields} - {ERROR.name, WARNING.name, ROW_NAME}
    fitting = [name for name, experiment in installed.items() if _fits(names, experiment)]
    if len(fitting) == 1 and _is_certain(names, fitting[0], installed[fitting[0]]):
        return fitting[0]
    for name, experiment in installed.items():
        outcomes = {folded(column.name) for column in experiment.columns or ()}
        layout = experiment.declared.wide
        if (outcomes and outcomes <= names) or (layout and in_layout(sheet, layout)):
            files = "".join(
                f" Any file that {parameter} names must then be in this folder."
                for parameter in _file_parameters(names, experiment)
            )
            sheet.notes.append(
                f"If these are rounds of {name}, --experiment {name} gives its tables.{files}"
            )
    return None


def _fits(names: set[str], experiment: Experiment) -> bool:
    columns = experiment.columns or ()
    outcomes = {folded(column.name) for column in columns}
    others = ["round", *experiment.parameters, *(bounds_for(column).name for column in columns)]
    return bool(outcomes) and outcomes <= names <= outcomes | set(map(folded, others))


def _file_parameters(names: set[str], experiment: Experiment) -> list[str]:
    parameters = experiment.parameters.values()
    return [p.name for p in parameters if p.parsed and p.parsed.read and folded(p.name) in names]


def _is_certain(names: set[str], name: str, experiment: Experiment) -> bool:
    """As `export` writes it, and more telling than one common word such as "total"."""
    parameters = experiment.parameters.values()
    # Of a stored file a table holds only the name, and no file is opened on another's word.
    needs_file = _file_parameters(names, experiment)
    lacks_value = any(p.required and folded(p.name) not in names for p in parameters)
    is_telling = len(names) > 2 or folded(name) in names
    return "round" in names and is_telling and not (needs_file or lacks_value)
