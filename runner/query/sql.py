"""SQL over a run's rounds, by a DuckDB that can reach nothing else."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from rollbook.errors import InputError, RollbookError, brief
from rollbook.query.batches import BATCH_ROUNDS, RoundBatches

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # no spilling to disk
}
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


class _Source:
    """Gives a fresh stream for each scan, so a query may read the view twice."""

    def __init__(self, batches: RoundBatches) -> None:
        self._batches = batches
        self.error: RollbookError | None = None

    def __arrow_c_schema__(self) -> Any:
        return self._batches.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pa.RecordBatchReader.from_batches(self._batches.schema, self._read())
        return reader.__arrow_c_stream__(requested_schema)

    def _read(self) -> Iterator[Any]:
        try:
            yield from self._batches
        except RollbookError as error:
            self.error = error  # DuckDB passes on only its text
            raise


@contextlib.contextmanager
def _connection(source: _Source) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(":memory:", config=dict(_SEALED)) as connection:
        try:
            connection.execute("SET enable_progress_bar = false")
            connection.register("rounds", source)
            connection.execute("SET lock_configuration = true")
            yield connection
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise source.error or _explain(error) from None
        except RuntimeError as error:
            if "interrupted" not in str(error):
                raise
            raise error.__cause__ or KeyboardInterrupt from None


def _explain(error: Exception) -> RollbookError:
    text = " ".join(re.split(r"\n+LINE \d+:", str(error))[0].split())
    if isinstance(error, duckdb.PermissionException) or "extension" in text.lower():
        text += " Queries can read only the view called rounds."
    return InputError(f"the query failed. {text}")


def run_sql(batches: RoundBatches, query: str) -> Iterator[Any]:
    """Yields the schema, then the batches."""
    with _connection(_Source(batches)) as connection:
        statements = connection.extract_statements(_as_text(query))
        if len(statements) != 1 or statements[0].type not in _READING:
            raise InputError("sql takes one SELECT, as in: SELECT count(*) FROM rounds")
        reader = connection.sql(statements[0]).to_arrow_reader(BATCH_ROUNDS)
        yield reader.schema
        yield from reader


def filter_rounds(batches: RoundBatches, condition: str) -> Iterator[Any]:
    """Yields the schema, then the batches that meet a SQL condition, in order."""
    try:
        expression = duckdb.SQLExpression(_as_text(condition))
    except duckdb.Error as error:
        raise InputError(
            f'--where takes one SQL condition, as in "rolls > 40 and won", not {brief(condition)}: '
            + str(error).partition("\n")[0]
        ) from None
    with _connection(_Source(batches)) as connection:
        reader = connection.table("rounds").filter(expression).to_arrow_reader(4096)
        yield batches.schema
        yield from reader


def _as_text(text: str) -> str:
    if text.encode(errors="replace").decode() != text or "\0" in text:
        raise InputError(f"{brief(text)} is not valid text.")
    return text
