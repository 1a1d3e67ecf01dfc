"""A server's memory after long uploads that were abandoned or refused, and under a cap."""

import argparse
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil

from from_tests import Server, long_flac, serving
from measuring import Targets

SPEECH = (Path(__file__).parents[1] / "tests" / "data" / "voices" / "john_2.wav").read_bytes()
CONVERT, QUICK = "/v1/tasks/convert", {"steps": 1, "seed": 0}
EACH_KIND, CLIENTS, CROWD = 50, 4, 16
CAP_BYTES = 3 * 10**9
# On its address space, which is stricter than a container's cap on resident memory.
CAPPED = f"""
import resource
from vevo2.cli.app import main
resource.setrlimit(resource.RLIMIT_AS, ({CAP_BYTES}, {CAP_BYTES}))
main()
"""


def megabytes(server: Server, figure: str = "VmRSS") -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{figure}:")[2].split()[0]) * 1024 / 1e6


def warm_up(server: Server) -> None:
    """So that every stage is loaded."""
    server.http.post(CONVERT, data=QUICK, files={"source": SPEECH}).raise_for_status()
    server.wait_for_requests(0)


def idle_memory(server: Server, targets: Targets) -> None:
    upload = {"source": long_flac(SPEECH, 30)}

    def visit(number: int) -> str:
        if number % 2:  # too long for a text, which is known only when it has been read
            ask = partial(server.http.post, CONVERT, data={"text": "Hello."}, files=upload)
            while (status := ask().status_code) == 429:
                time.sleep(0.2)
            return str(status)
        with closing(server.start_upload(CONVERT, QUICK, upload)) as connection:
            if number % 20:  # while it is read, or converted
                time.sleep((0.1, 0.5, 2)[number % 3])
            else:  # with most of the result unread
                connection.getresponse()
        return "left"

    before = megabytes(server)
    with ThreadPoolExecutor(CLIENTS) as clients:
        outcomes = Counter(clients.map(visit, range(2 * EACH_KIND)))
    server.wait_for_requests(0)
    after, peak = megabytes(server), megabytes(server, "VmHWM")
    print(f"{dict(outcomes)}; MB: {before:.0f} before, {peak:.0f} at most, {after:.0f} after")
    targets.at_least("refused after reading", outcomes["400"], EACH_KIND)
    targets.at_most("idle MB gained", after - before, 100)


def crowd(server: Server, targets: Targets) -> None:
    upload = {"source": long_flac(SPEECH, 120)}

    def visit(_: int) -> int:
        return server.http.post(CONVERT, data=QUICK, files=upload).status_code

    with ThreadPoolExecutor(CROWD) as clients:
        statuses = Counter(clients.map(visit, range(CROWD)))
    warm_up(server)
    peak, addresses = megabytes(server, "VmHWM"), megabytes(server, "VmPeak")
    print(f"{dict(statuses)}; MB at most: {peak:.0f} resident, {addresses:.0f} of addresses")
    targets.at_least("2-hour uploads converted", statuses[200], 1)
    targets.at_most("answers other than 200 and 429", CROWD - statuses[200] - statuses[429], 0)

    process = psutil.Process(server.process.pid)
    before = process.cpu_times().user
    with closing(server.start_upload(CONVERT, QUICK, upload)):
        while process.cpu_times().user < before + 0.3:
            time.sleep(0.02)
    left = time.perf_counter()
    server.wait_for_requests(0)
    targets.at_most("seconds of reading after its client left", time.perf_counter() - left, 1)


def main() -> None:
    parser, targets = argparse.ArgumentParser(description=__doc__), Targets()
    parser.add_argument("checkpoint", help="a folder, a hub name or mini")
    parser.add_argument("--only", choices=["idle", "crowd"])
    arguments = parser.parse_args()
    for name, measure in ("idle", idle_memory), ("crowd", crowd):
        if arguments.only in (None, name):
            with serving(model=arguments.checkpoint, program=("-c", CAPPED)) as server:
                warm_up(server)
                measure(server, targets)
    targets.finish()


if __name__ == "__main__":
    main()
