"""The data files of R and Stata."""

import io
import warnings
from typing import Any

from rollbook.errors import InputError, brief
from rollbook.files.options import ImportOptions
from rollbook.files.read.sheet import Sheet
from rollbook.files.read.typed import chosen, numbered_row, read_frame

_FRAMES = ("data.frame", "tbl_df", "spec_tbl_df", "grouped_df", "rowwise_df", "data.table")


def read_r(data: bytes, suffix: str, options: ImportOptions) -> Sheet:
    """An .rds file holds one object, and an .rda file any number, by name."""
    import pandas as pd
    import rdata

    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | dict.fromkeys(_FRAMES, _frame)
    try:
        parsed = rdata.parser.parse_data(data, extension=".rds" if suffix == ".rds" else ".rda")
        if suffix != ".rds":
            _drop_all_but_frames(parsed.object)
        with warnings.catch_warnings(action="ignore"):  # of classes that are read as plain values
            found = rdata.conversion.convert(
                parsed, constructor_dict=classes, default_encoding=options.encoding or "utf-8"
            )
    except Exception as error:  # it has no error class of its own
        raise InputError(
            f"it cannot be read as R's data ({brief(error)}). Save just the data frame, with "
            "saveRDS or write.csv, and with no matrix as a column."
        ) from None
    named = found if isinstance(found, dict) else {"": found}
    frames = {str(n): f for n, f in named.items() if isinstance(f, pd.DataFrame | InputError)}
    frame = frames[chosen(frames, options.sheet, "data frame")]
    if isinstance(frame, InputError):
        raise frame
    return read_frame(frame, numbered_row)


def _frame(columns: Any, attributes: Any) -> Any:
    """Or else its refusal, which is raised only if this is the frame that is wanted."""
    import rdata

    for name, column in columns.items() if isinstance(columns, dict) else ():
        if getattr(column, "ndim", 1) > 1:
            return InputError(
                f"the column {name} is a matrix or a data frame. In R, do.call(data.frame, x) "
                "gives each of its columns a place in the data frame x. Save that."
            )
    return rdata.conversion.DEFAULT_CLASS_MAP["data.frame"](columns, attributes)


def _drop_all_but_frames(link: Any) -> None:
    """A saved workspace also holds functions and fitted models, which cannot be converted."""
    from rdata.parser import RObjectType

    links = []
    while link.info.type is RObjectType.LIST:
        links.append(link)
        link = link.value[1]
    for each in links:
        if b"data.frame" not in _classes(each.value[0]):
            each.value = link, each.value[1]  # the end of the list is R's NULL


def _classes(item: Any) -> list[bytes]:
    link = item.attributes
    while link is not None and link.tag is not None:
        if (link.tag.referenced_object or link.tag).value.value == b"class":
            return [name.value for name in link.value[0].value]
        link = link.value[1]
    return []


def read_stata(data: bytes) -> Sheet:
    """Values are read as their labels. Stata holds a missing text as an empty one."""
    import pandas as pd

    try:
        frame = pd.read_stata(io.BytesIO(data))
    except Exception as error:  # it has no error class of its own
        raise InputError(
            f"it cannot be read as Stata's data ({brief(error)}). Save it again, or as CSV."
        ) from None
    for name in frame.select_dtypes("category"):
        if not all(isinstance(label, str) for label in frame[name].cat.categories):
            frame[name] = frame[name].cat.rename_categories(str)  # only some values have labels
    for name in frame.select_dtypes("float32"):  # so that a parameter of 0.1 is not 0.100000001
        frame[name] = frame[name].astype(str).astype(float)
    return read_frame(frame.mask(frame.isin([""])), numbered_row)
