"""A real Mosquitto with its default limits, a plain paho client, and nodes to put between them."""

import json
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from paho.mqtt import client as mqtt

from simnet.live.config import make_plans, read_config
from simnet.live.mqtt.broker import parse_url
from simnet.live.mqtt.mosquitto import find_mosquitto, local_mosquitto
from simnet.live.service import Service
from simnet.live.warming import warm_up

TIMEOUT = 120  # only a failure waits this long, or a first compilation on a busy machine
DEFAULTS = "listener {port} 127.0.0.1\nallow_anonymous true\n"
ANCHORS = {
    "A0": (1, -8),
    "A1": (8, 10),
    "A2": (-15, -7),
    "A3": (-8, 1),
    "A4": (10, 0),
    "A5": (0, 10),
}


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return found


class Probe:
    """A user's own client. It hears everything under its prefix, which no other test has."""

    def __init__(self, port, prefix, also=(), prepare=None):
        self.prefix, self.port, self.url = prefix, port, f"mqtt://127.0.0.1:{port}"
        self.heard = []
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        filters = [f"{prefix}/{kind}/#" for kind in ("estimates", "status", "weights", "lost")]
        subscribed = threading.Event()
        self.client.on_connect = lambda c, *_: c.subscribe([(f, 0) for f in [*filters, *also]])
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.heard.append(message)
        if prepare:
            prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(TIMEOUT)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, payload, qos=1, retain=False):
        text = json.dumps(payload) if isinstance(payload, dict | list) else payload
        return self.client.publish(topic, text, qos, retain)

    def send(self, sensor, payload, **options):
        return self.publish(f"{self.prefix}/readings/{sensor}", payload, **options)

    def send_epoch(self, time, at=(2, 3), **fields):
        """Exact ranges from every anchor."""
        for sensor, (x, y) in ANCHORS.items():
            value = abs(complex(x - at[0], y - at[1]))
            sent = self.send(sensor, {"value": value, "time": time, **fields})
        return sent

    def under(self, kind):
        return [m for m in list(self.heard) if m.topic.startswith(f"{self.prefix}/{kind}")]

    def estimates(self, count=0):
        wait_for(lambda: len(self.under("estimates")) >= count)
        return [json.loads(message.payload) for message in self.under("estimates")]

    def statuses(self, word=b"online"):
        return [message.topic for message in self.under("status") if message.payload == word]

    def wait_online(self, count=1, *commands):
        """Until `online` has been said so many times in all."""
        wait_for(lambda: len(self.statuses()) >= count or any(c.ended for c in commands))
        assert len(self.statuses()) >= count, [command.log for command in commands]

    def sync(self):
        """Return when the broker has all that was published."""
        self.publish(f"{self.prefix}/nothing", b"").wait_for_publish(TIMEOUT)


class Node:
    """A node in a thread of the tests' process, which starts far sooner than the command."""

    def __init__(self, probe, role="all", name="node", config=None, ledger=None, **options):
        config = read_config(config, {"prefix": probe.prefix, **options})
        plans = make_plans(config)
        for plan in plans:
            warm_up(plan)
        broker = parse_url(probe.url, config.broker)
        self.service = Service(broker, config, plans, role, name, ledger=ledger)
        self._probe, self._stop = probe, threading.Event()
        self._pool = ThreadPoolExecutor(1)
        before = len(probe.statuses())
        self._result = self._pool.submit(self.service.run, self._stop.is_set)
        wait_for(lambda: len(probe.statuses()) > before or self._result.done())
        if self._result.done():
            self._result.result()

    def stop(self):
        """The summary, once the node has taken all that the probe sent."""
        if not self._stop.is_set() and self._probe.client.is_connected():
            catch_up(self._probe)
        self.abandon()
        return self._result.result(TIMEOUT)

    def abandon(self):
        self._stop.set()
        self._pool.shutdown()


def catch_up(probe, nodes=1):
    token = secrets.token_hex(4).encode()
    probe.client.subscribe(f"{probe.prefix}/pong/+")
    probe.publish(f"{probe.prefix}/ping", token)
    wait_for(lambda: sum(m.payload == token for m in probe.under("pong")) >= nodes)


class Command:
    """`simnet …` as a process of its own."""

    def __init__(self, folder, *arguments, password=None):
        name = secrets.token_hex(4)
        self._out, self._log = folder / f"{name}.out", folder / f"{name}.log"
        with self._out.open("w") as out, self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "simnet", *map(str, arguments)],
                stdout=out,
                stderr=log,
                env=os.environ | ({"SIMNET_PASSWORD": password} if password else {}),
            )

    log = property(lambda self: self._log.read_text())
    out = property(lambda self: self._out.read_text())
    ended = property(lambda self: self.process.poll() is not None)

    def wait(self):
        return self.process.wait(TIMEOUT)

    def stop(self, number=signal.SIGTERM):
        """The summary that `--json` prints."""
        self.process.send_signal(number)
        assert self.wait() == 0, self.log
        return json.loads(self.out)

    def kill(self):
        self.process.kill()
        self.wait()


@pytest.fixture(scope="session")
def mosquitto():
    """Starts a broker with a config, as a context that gives its port."""
    if not find_mosquitto():
        pytest.skip("Mosquitto is not installed (apt install mosquitto)")
    return lambda more="", port=None: local_mosquitto(DEFAULTS + more, port)


@pytest.fixture(scope="session")
def port(mosquitto):
    with mosquitto() as port:
        yield port


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(cleanup):
    def connect(port, prefix=None, **options):
        probe = Probe(port, prefix or f"site{secrets.token_hex(4)}", **options)
        cleanup.callback(probe.close)
        return probe

    return connect


@pytest.fixture
def probe(port, connect):
    return connect(port)


@pytest.fixture
def start(cleanup):
    def start(probe, **options):
        node = Node(probe, **options)
        cleanup.callback(node.abandon)
        return node

    return start


@pytest.fixture
def launch(tmp_path, cleanup):
    def launch(*arguments, **options):
        started = Command(tmp_path, *arguments, **options)
        cleanup.callback(started.kill)
        return started

    return launch


@pytest.fixture(scope="session")
def anchors(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "anchors.csv"
    path.write_text("sensor,x,y\n" + "".join(f"{n},{x},{y}\n" for n, (x, y) in ANCHORS.items()))
    return str(path)


@pytest.fixture(name="wait_for")
def wait_for_fixture():
    return wait_for


@pytest.fixture(name="catch_up")
def catch_up_fixture():
    return catch_up
