"""The worst clients at once, against the sandbox's own daemon, until the file `enough` appears or a minute is over.

Usage: crowd.py URL LOGIN MUNGE_CREDENTIAL, beside the proxy's `secret`. Makes the file `crowded` once all are at work, and
prints the statuses that it got.
"""

import http.client
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

URL = urlsplit(sys.argv[1])
assert URL.hostname and URL.port
DAEMON = (URL.hostname, URL.port)
# More than the daemon has connections.
SLOW_CLIENTS = 600
deadline = time.monotonic() + 60
statuses: set[int] = set()


def going() -> bool:
    return time.monotonic() < deadline and not os.path.exists("enough")


def hammer(method: str, target: str, headers: dict[str, str]) -> None:
    while going():
        with suppress(OSError, http.client.HTTPException):
            connection = http.client.HTTPConnection(*DAEMON, timeout=10)
            connection.request(method, target, headers=headers)
            statuses.add(connection.getresponse().status)
            connection.close()
        time.sleep(0.01)


def slow_client(number: int) -> socket.socket:
    client = socket.create_connection(DAEMON)
    client.send(b"POST /api/v1/login HTTP/1.1\r\n" + (b"Content-Length: 9000\r\n\r\n" if number % 2 else b"Slow: "))
    return client


login = {"Authorization": f"Bearer {sys.argv[2]}"}
other_site = {"Gpuresv-Proxy-Secret": Path("secret").read_text().strip(), "X-Forwarded-User": "alice"}
threads = [
    threading.Thread(target=hammer, args=request)
    for request in (
        ("GET", "/api/v1/availability?days=200&gpus=4", login),
        ("GET", "/api/v1/maintenance", login),
        ("POST", "/api/v1/reservations", {**login, "Content-Length": "999999999"}),
        ("GET", "/api/v1/status", {"Authorization": "MUNGE nonsense"}),
        ("GET", "/api/v1/usage", {"Authorization": f"MUNGE {sys.argv[3]}"}),  # For another request, and then replayed.
        ("POST", "/api/v1/reservations/1/cancel", other_site),
        ("GET", "/api/reservations", {"X-API-Key": "gpures_" + "0" * 64}),
        ("GET", "/metrics", {}),
    )
]
for thread in threads:
    thread.start()
slow = [slow_client(number) for number in range(SLOW_CLIENTS)]
Path("crowded").touch()
while going():
    for number, client in enumerate(slow):
        try:
            client.send(b" ")
        except OSError:
            client.close()
            slow[number] = slow_client(number)
        time.sleep(1 / SLOW_CLIENTS)
for thread in threads:
    thread.join()
print(*sorted(statuses))
