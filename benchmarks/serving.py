"""`serve --listen` with a state, under clients on loopback that each wait for their answer."""

import os
import select
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import streams
from harness import Options, header, line, scaled, two_cores

CLIENTS = 32
HEAD = b"POST /v1/requests HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
TIMES = ["Median, ms", "99th percentile", "Longest"]
COLUMNS = ["Requests", "A second", "Must reach", *TIMES, "CPU µs each", "Clients' use of a core"]


@contextmanager
def service(*flags: object) -> Iterator[tuple[int, int]]:
    """The process and the port of a service of `learn`."""
    command = [str(Options.command), "serve", "learn", "--listen", "127.0.0.1:0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield process.pid, int(process.stdout.readline().rpartition(b":")[2])
        finally:
            process.kill()


def cpu_seconds(process: int) -> float:
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def messages(requests: list[bytes], size: int) -> list[list[bytes]]:
    """What each client sends, made beforehand. A client tells the outcomes of its own asks."""
    pairs = [requests[start : start + 2] for start in range(0, len(requests), 2)]
    own = [[request for pair in pairs[client::CLIENTS] for request in pair] for client in range(CLIENTS)]
    if size > 1:
        own = [
            [b"[%s]" % b",".join(each[at : at + size]) for at in range(0, len(each), size)] for each in own
        ]
    return [[HEAD % len(body) + body for body in bodies] for bodies in own]


def load(port: int, plans: list[list[bytes]]) -> list[float]:
    """The seconds that each message took. One loop of bare sockets costs far less than the service does."""
    waits, clients = [], {}
    with ExitStack() as stack, select.epoll() as ready:
        for plan in filter(None, plans):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ready.register(connection, select.EPOLLIN)
            clients[connection.fileno()] = connection, iter(plan[1:]), time.perf_counter()
            connection.sendall(plan[0])
        while clients:
            for number, _ in ready.poll():
                connection, rest, sent = clients.pop(number)
                head, _, body = connection.recv(1 << 16).partition(b"\r\n\r\n")
                length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
                while len(body) < length:
                    body += connection.recv(1 << 16)
                now = time.perf_counter()
                waits.append(now - sent)
                assert head.startswith(b"HTTP/1.1 200") and b'"error"' not in body, body[:200]
                if message := next(rest, None):
                    clients[number] = connection, rest, now
                    connection.sendall(message)
    return waits


def sync_seconds(path: Path) -> float:
    """What it takes this disk to keep a few more lines. No client is answered sooner."""
    waits = []
    with path.open("wb", buffering=0) as file:
        for _ in range(200):
            start = time.perf_counter()
            file.write(b" " * 6000)
            os.fdatasync(file)
            waits.append(time.perf_counter() - start)
    return statistics.median(waits)


def row(work: str, requests: list[bytes], size: int, must_reach: int | None, *flags: object) -> None:
    plans = messages(requests, size)
    with service(*flags) as (process, port):
        start, own, before = time.perf_counter(), time.process_time(), cpu_seconds(process)
        waits = sorted(load(port, plans))
        seconds, own = time.perf_counter() - start, time.process_time() - own
        cost = 1e6 * (cpu_seconds(process) - before) / len(requests)
    times = (1000 * waits[int(share * (len(waits) - 1))] for share in (0.5, 0.99, 1))
    rate = f"**{len(requests) / seconds:,.0f}**"
    line(work, rate, must_reach and f"{must_reach:,}", *times, cost, f"{own / seconds:.0%}")


def keyed(requests: list[bytes], keys: int) -> list[bytes]:
    return [
        request.replace(b'"ask":{', b'"ask":{"key":%d,' % (at // 2 % keys))
        for at, request in enumerate(requests)
    ]


def table() -> None:
    requests = "\n".join(streams.requests(scaled(500_000)).to_series()).encode().splitlines()
    sync = 1000 * sync_seconds(Options.folder / "synced")
    title = f"`serve learn --listen --state`: ten columns, {CLIENTS} clients, two cores, {sync:.2g} ms a sync"
    header(title, COLUMNS)
    with two_cores():
        row("single", requests[: len(requests) // 20 * 2], 1, 10_000, "--state", Options.folder / "single")
        row("in batches of 100", requests, 100, 100_000, "--state", Options.folder / "batched")
        keys, state = scaled(10_000), Options.folder / "keyed"
        by_key, half = keyed(requests, keys), len(requests) // 4 * 2
        row(f"in batches of 100, {keys:,} keys", by_key[:half], 100, None, "--by", "key", "--state", state)
        flags = "--state", state, "--checkpoint-every", 0
        row("single, those keys, from a checkpoint's start", by_key[half:][: half // 4 * 2], 1, None, *flags)
