"""SQL over a run's rounds, by a DuckDB that can reach nothing else."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from rollbook.errors import InputError, RollbookError, brief
from rollbook.query.batches import BATCH_ROUNDS
from rollbook.query.sql_source import SqlSource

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


@contextlib.contextmanager
def _connection(source: SqlSource) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(":memory:", config=dict(_SEALED)) as connection:
        try:
            connection.execute("SET enable_progress_bar = false")
            connection.register("_stored", source)
            connection.execute(f"CREATE VIEW rounds AS {source.view('_stored')}")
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


def run_sql(source: SqlSource, query: str) -> Iterator[Any]:
    """Yields the schema, then the batches."""
    with _connection(source) as connection:
        statements = connection.extract_statements(_as_text(query))
        if len(statements) != 1 or statements[0].type not in _READING:
            raise InputError("sql takes one SELECT, as in: SELECT count(*) FROM rounds")
        reader = connection.sql(statements[0]).to_arrow_reader(BATCH_ROUNDS)
        yield reader.schema
        yield from reader


def filter_rounds(source: SqlSource, condition: str) -> Iterator[Any]:
    """Yields the schema, then the batches that meet a SQL condition, in order."""
    try:
        expression = duckdb.SQLExpression(_as_text(condition))
    except duckdb.Error as error:
        raise InputError(
            f'--where takes one SQL condition, as in "rolls > 40 and won", not {brief(condition)}: '
            + str(error).partition("\n")[0]
        ) from None
    with _connection(source) as connection:
        reader = connection.table("rounds").filter(expression).to_arrow_reader(4096)
        yield source.shown
        yield from reader


def _as_text(text: str) -> str:
    if text.encode(errors="replace").decode() != text or "\0" in text:
        raise InputError(f"{brief(text)} is not valid text.")
    return text
