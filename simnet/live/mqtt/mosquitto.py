"""A private Mosquitto on a loopback port, for those who have no broker."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodes.errors import InputError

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
                    raise ConnectionError(f"Mosquitto did not start: {log.read_text().strip()}")
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()
            process.communicate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
