"""Where a broker is and how to get in, and a private Mosquitto for those who have none."""

import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from nodes.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
STARTUP_TIME = 10.0  # seconds; Mosquitto needs milliseconds, unless the machine is very busy

# Ends the program when our pipe to it closes, so that even SIGKILL leaves no broker behind.
_WATCHDOG = 'exec 3<&0; (read _ <&3; kill 0) & exec "$0" "$@"'
TETHER = ("sh", "-c", _WATCHDOG) if os.name == "posix" else ()

LOCAL_CONFIG = """\
listener {port} 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
max_queued_messages 100000
"""


class BrokerError(OSError):
    """The broker cannot be reached, or stopped answering."""


class Access(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a broker may need beyond its URL: the `[broker]` table of a config."""

    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    ca: str | None = None
    """The authority that signed the broker's certificate, if the system does not know it."""
    certificate: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    protocol: str = "auto"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


@contextmanager
def find_broker(url: str, access: Access | None = None) -> Iterator[Broker]:
    """The broker at `url`. For `local`, one that lives as long as the context."""
    if url == "local":
        with local_mosquitto() as port:
            yield parse_url(f"mqtt://127.0.0.1:{port}", access or Access())
    else:
        yield parse_url(url, access or Access())


def parse_url(url: str, access: Access) -> Broker:
    # No message repeats the URL, which may hold a password.
    usage = "--broker takes mqtt://[user@]host[:port], mqtts://[user@]host[:port] or local."
    try:
        parts = urlsplit(url)
        port = parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise InputError(usage) from None
    if parts.password is not None:
        raise InputError(
            "--broker holds a password, which other users of this machine can read. "
            "Put it in the environment variable SIMNET_PASSWORD instead."
        )
    if parts.scheme not in PORTS or not host or parts.path.strip("/") or parts.query:
        raise InputError(usage)
    secure = parts.scheme == "mqtts"
    if not secure and (access.ca or access.certificate or access.key):
        raise InputError("Certificates are given, but mqtt:// does not encrypt. Use mqtts://.")
    return Broker(
        host,
        port or PORTS[parts.scheme],
        user=unquote(parts.username) if parts.username else None,
        password=os.environ.get("SIMNET_PASSWORD"),
        tls=_tls_context(access) if secure else None,
        protocol=access.protocol,
    )


def _tls_context(access: Access) -> ssl.SSLContext:
    if access.key and not access.certificate:
        raise InputError("A client key is given without its certificate. Add --certificate.")
    files = access.ca
    try:
        context = ssl.create_default_context(cafile=access.ca)
        if files := access.certificate:
            context.load_cert_chain(access.certificate, access.key)
    except OSError as error:
        raise InputError(
            f"{files}: {error.strerror}. Give a PEM certificate and, for a client, its key."
        ) from None
    return context


def find_mosquitto() -> str | None:
    # Debian installs it in /usr/sbin, which is not on an ordinary user's PATH.
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def local_mosquitto(config: str = LOCAL_CONFIG, port: int | None = None) -> Iterator[int]:
    """Run Mosquitto on a loopback port, which fills `{port}` in the config and is yielded."""
    program = find_mosquitto()
    if program is None:
        raise InputError(
            "--broker local needs Mosquitto. Install it (apt install mosquitto, "
            "brew install mosquitto), or give the URL of a broker."
        )
    port = port or free_port()
    with tempfile.TemporaryDirectory(prefix="simnet-") as folder:
        settings, log = Path(folder, "mosquitto.conf"), Path(folder, "mosquitto.log")
        settings.write_text(config.format(port=port))
        with log.open("w") as output:
            # In a session of its own it outlives Ctrl-C, so that clients can still flush.
            process = subprocess.Popen(
                [*TETHER, program, "-c", settings],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + STARTUP_TIME
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BrokerError(f"Mosquitto did not start: {log.read_text().strip()}")
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()
            process.communicate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
