"""Times AISimulate's Rust engine with the cost of calling it from Python taken out."""

from __future__ import annotations

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
from peer_engine import Peer, write_root
from peer_ops import Query, Row, kind_of

ROUNDS = 5


def _query(row: Row) -> Query:
    return kind_of(row).query(row)


def _step_seconds(engine: Any, queries: list[Query]) -> float:
    """The mean time of a decode step. The engine adds the new token to the length itself."""
    step = engine.decode_step_latency
    calls = [(query.batch_size, query.length - 1, 0) for query in queries]
    start = time.perf_counter()
    for batch_size, cached, generated in calls:
        step(batch_size, cached, generated)
    return (time.perf_counter() - start) / len(calls)


def query_ns(table: pd.DataFrame, fixed: Row, shapes: pd.DataFrame, sizes: pd.DataFrame) -> float:
    """One call runs an op for every shape, inside Rust. The time of a call with no ops is subtracted.

    The engine remembers some answers, so the sizes must all differ.
    Each round takes its own share of them, and the fastest round counts.
    """
    base = {**table.head(1).to_dict("records")[0], **fixed}
    ops = [_query({**base, **shape}).op for shape in shapes.to_dict("records")]
    queries = [_query({**base, **size}) for size in sizes.to_dict("records")]
    with tempfile.TemporaryDirectory() as folder:
        write_root(table, Path(folder))
        peer = Peer(Path(folder), table)
        full, empty = peer.compile(ops), peer.compile([])
        _step_seconds(full, queries[:1])  # loads the table
        rounds = [queries[1 + at :: ROUNDS] for at in range(ROUNDS)]
        fresh = min(_step_seconds(full, share) for share in rounds)
        overhead = min(_step_seconds(empty, share) for share in rounds)
    return 1e9 * (fresh - overhead) / len(ops)


def load_seconds(table: pd.DataFrame, shipped: Path) -> float:
    """The engine reads a table at its first query, so that is what is timed, from the file as it is shipped."""
    query = _query(table.head(1).to_dict("records")[0])
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:  # a new path, because it keeps tables that it has read
            write_root(table.head(1), Path(folder))
            shutil.copyfile(shipped, next(Path(folder).rglob("*.parquet")))
            peer = Peer(Path(folder), table)
            start = time.perf_counter()
            peer.latency_ms(query)
            times.append(time.perf_counter() - start)
    return min(times)
