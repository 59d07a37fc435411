"""Where a broker is and how to get in."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from nodes.errors import InputError
from simnet.live.mqtt.mosquitto import local_mosquitto

PORTS = {"mqtt": 1883, "mqtts": 8883}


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
