"""Joining a Ray cluster, or starting one that talks to no other machine."""

import logging
import os
import re
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest import mock

from vevo2.errors import InputError, one_line

LOCAL = "local"
CONNECT_SECONDS = 10


@contextmanager
def keeping_to_this_machine() -> Iterator[None]:
    """For the start of a cluster. Ray reads its settings when it is first imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback
    # Whoever can reach Ray's ports can run code, and that includes this machine's other users.
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    # With no dashboard, this process serves only usage statistics. Even when they are off, it
    # asks the clouds' metadata addresses where it runs, and Ray has no setting to prevent that.
    with mock.patch("ray._private.node.Node.start_api_server"):
        yield


def _check_reachable(address: str) -> None:
    """Ray would try a wrong address for minutes, deaf to signals."""
    if found := re.fullmatch(r"\[?([^/]+?)\]?:(\d+)", address):
        socket.create_connection((found[1], int(found[2])), CONNECT_SECONDS).close()


@contextmanager
def connected(address: str) -> Iterator[None]:
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with keeping_to_this_machine() if address == LOCAL else nullcontext():
        import ray

        try:
            _check_reachable(address)
            ray.init(
                address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False
            )
        except Exception as error:  # Ray has no class of its own for these
            raise InputError(f"Ray at {address} cannot be used: {one_line(error)}") from error
    signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own prints a stack dump
    try:
        yield
    finally:
        ray.shutdown()
