"""`simnet attach` on a real Mosquitto: throughput beside a bare paho subscriber, latency, memory.

    python benchmarks/broker.py [throughput] [latency] [memory] [overload]

Rates are per second of the subscriber's own CPU time, so other work on the machine matters little.
"""

import json
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from queue import Queue

import numpy as np
import psutil
from measuring import chosen
from paho.mqtt import client as mqtt

from simnet.live.mqtt.mosquitto import local_mosquitto
from simnet.sim.world.fleet import DEFAULT_POSITIONS
from simnet.topics import Reading, encode

ANCHORS = np.array(DEFAULT_POSITIONS, float)
LOSSLESS = "listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
ROUND = 30_000  # readings between two pings, so that nothing has to be shed

BARE = """
import sys
from paho.mqtt import client as mqtt

def on_message(client, _, message):
    if message.topic == "simnet/ping":
        client.publish("simnet/pong/bare", message.payload)

client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe([("simnet/readings/+", 1), ("simnet/ping", 1)])
client.on_subscribe = lambda *_: client.publish("simnet/status/bare", "online")
client.on_message = on_message
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
"""


def ranges(times, rng):
    places = 6 * np.column_stack([np.cos(times / 5), np.sin(times / 5)])
    exact = np.linalg.norm(places[:, None] - ANCHORS, axis=2)
    return (exact + rng.normal(0, 0.1, exact.shape)).round(3)


def packet(topic, payload, qos):
    """A PUBLISH, made here because paho could not send as fast as the subscribers take."""
    body = struct.pack("!H", len(topic)) + topic.encode() + b"\0\1" * qos + payload
    size, header = len(body), bytearray([0x30 | qos << 1])
    while size > 127:
        size, low = divmod(size, 128)
        header.append(128 | low)
    return bytes([*header, size]) + body


def rounds(readings, batch, qos=0):
    """Six sensors at 10 Hz, as the bytes of ROUND readings at a time."""
    rng, epochs = np.random.default_rng(1), ROUND // 6
    for first in range(0, readings // 6, epochs):
        times = np.arange(first, first + epochs) / 10
        shape = (-1, batch) if batch > 1 else (-1,)
        values = [column.reshape(shape).tolist() for column in ranges(times, rng).T]
        yield b"".join(
            packet(f"simnet/readings/A{sensor}", encode(Reading(values[sensor][i], stamp)), qos)
            for i, stamp in enumerate(times.reshape(shape).tolist())
            for sensor in range(6)
        )


class Bench:
    """One subscriber, a socket that publishes to it, and a client that hears its answers."""

    def __init__(self, port, arguments):
        self.heard = Queue()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self.heard.put((time.time(), message))
        self.client.connect("127.0.0.1", port)
        self.client.subscribe([("simnet/status/+", 0), ("simnet/pong/+", 0)])
        self.client.loop_start()
        self.link = socket.create_connection(("127.0.0.1", port))
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
        self.process = psutil.Popen(
            [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.heard.get(timeout=120)

    def send(self, packets, qos=0):
        """Returns when the subscriber has dealt with them."""
        self.link.sendall(packets + packet("simnet/ping", b"", qos))
        self.heard.get(timeout=120)
        if qos:
            self.link.recv(1 << 24)  # the acknowledgements

    def cpu(self):
        return sum(self.process.cpu_times()[:2])

    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    def summary(self):
        self.process.terminate()
        return json.loads(self.process.stdout.read())


@contextmanager
def bench(bare=False):
    with local_mosquitto(LOSSLESS) as port, tempfile.TemporaryDirectory() as folder:
        anchors = Path(folder, "anchors.csv")
        rows = (f"A{i},{x},{y}\n" for i, (x, y) in enumerate(ANCHORS))
        anchors.write_text("sensor,x,y\n" + "".join(rows))
        attach = ["-m", "simnet", "attach", "--broker", f"mqtt://127.0.0.1:{port}", "--json"]
        running = Bench(port, ["-c", BARE, str(port)] if bare else [*attach, "--anchors", anchors])
        try:
            yield running
        finally:
            running.client.disconnect()
            running.link.close()
            running.process.kill()
            running.process.wait()


def rate(bare, readings, batch, qos):
    packets = list(rounds(readings, batch, qos))
    with bench(bare) as running:
        before = running.cpu()
        for each in packets:
            running.send(each, qos)
        spent = running.cpu() - before
        if not bare:
            counts = running.summary()["readings"]
            assert counts["used"] + counts["outlier"] == readings, counts
    return readings / spent


def throughput():
    for label, *work in [
        ("single readings, QoS 0", 5 * ROUND, 1, 0),
        ("single readings, QoS 1", 3 * ROUND, 1, 1),
        ("batches of 100, QoS 0", 50 * ROUND, 100, 0),
    ]:
        ours, peer = rate(False, *work), rate(True, *work)
        print(f"{label}: {ours:,.0f} readings/s; bare paho {peer:,.0f}; ratio {ours / peer:.2f}")


def latency(epochs=300):
    with bench() as running:
        running.client.subscribe("simnet/estimates/+")
        rng, start = np.random.default_rng(1), time.time() + 0.5
        for epoch in range(epochs):
            time.sleep(max(start + epoch / 10 - time.time(), 0))
            now = time.time()
            for sensor, value in enumerate(ranges(np.array([now]), rng)[0].tolist()):
                payload = encode(Reading(value, now))
                running.link.sendall(packet(f"simnet/readings/A{sensor}", payload, 0))
        heard = [running.heard.get(timeout=10) for _ in range(epochs)]
    delays = [1000 * (when - json.loads(message.payload)["time"]) for when, message in heard]
    median, tail = np.percentile(delays, [50, 99])
    print(f"latency at 10 Hz: median {median:.0f} ms, 99th percentile {tail:.0f} ms")


def memory():
    sizes = []
    with bench() as running:
        for packets in rounds(10_000_000, 100):
            running.send(packets)
            sizes.append(running.megabytes())
    marks = ", ".join(f"{sizes[len(sizes) * n // 10 - 1]:.0f} MB at {n}" for n in (1, 5, 10))
    print(f"memory: {marks} million readings")


def overload(seconds=10):
    for batch in (1, 100, ROUND // 6):
        sent, peak = 0, 0.0
        with bench() as running:
            end = time.monotonic() + seconds
            for packets in rounds(10**9, batch):
                running.link.sendall(packets)
                sent, peak = sent + ROUND, max(peak, running.megabytes())
                if time.monotonic() > end:
                    break
            running.link.sendall(packet("simnet/ping", b"", 0))
            while running.heard.empty():  # the peak may come while it works off the backlog
                peak = max(peak, running.megabytes())
                time.sleep(0.01)
            summary = running.summary()
        counted, shed = summary["readings"]["received"], summary["refused"].get("shed", 0)
        print(
            f"overload in messages of {batch:,}: {sent:,} readings sent, {counted:,} counted, "
            f"{shed:,} shed, at most {peak:.0f} MB"
        )


if __name__ == "__main__":
    for part in chosen(throughput, latency, memory, overload):
        part()
