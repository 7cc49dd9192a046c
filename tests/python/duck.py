"""A real DuckDB with the extension. `scripts/test` builds that and sets the variable."""

import duckdb
import pytest
from servers import built


def connect(**settings):
    connection = duckdb.connect(config={"allow_unsigned_extensions": True, "threads": 4} | settings)
    connection.load_extension(built("NIGH_DUCKDB"))
    return connection


def rows(db, query, *parameters):
    return db.execute(query, parameters).fetchall()


def one(db, query, *parameters):
    [(value,)] = rows(db, query, *parameters)
    return value


def refusal(db, query, *parameters):
    """The message of an SQL error, after which the database still works."""
    with pytest.raises(duckdb.InvalidInputException) as caught:
        rows(db, query, *parameters)
    assert one(db, "select nigh_estimate(nigh_hll('ada'))") == 1
    assert "internal error" not in str(caught.value)
    return str(caught.value)
