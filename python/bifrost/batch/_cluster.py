"""Finds or starts the workers."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

import cryptography  # noqa: F401 (Dask would miss it only later, and less clearly.)
import distributed

from bifrost import _native


@contextlib.contextmanager
def connected(scheduler: Any, nworker: int | None) -> Iterator[Any]:
    """A client. One that is given stays open."""
    dask: Any = distributed
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            # Whoever can reach a scheduler can run code, so ours is on loopback and wants a key.
            scheduler = stack.enter_context(
                dask.LocalCluster(
                    n_workers=nworker or len(os.sched_getaffinity(0)),
                    threads_per_worker=1,
                    memory_limit=0,
                    host="127.0.0.1",
                    security=True,
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(dask.Client(scheduler, set_as_default=False))
        except OSError as error:
            raise _native.Error(f"cannot reach the scheduler at {scheduler}: {error}") from None
        yield client
