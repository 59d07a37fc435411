"""Getting into a broker: passwords, TLS, access lists, and a plain message for each failure."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from simnet import InputError
from simnet.live import service
from simnet.live.config import Config, make_plans
from simnet.live.mqtt.broker import Access, BrokerError, parse_url
from simnet.live.mqtt.connection import Connection
from simnet.live.mqtt.mosquitto import free_port, local_mosquitto
from simnet.live.replay import replay
from simnet.topics import Topics

PASSWORD = "correct-horse"

LISTENERS = """\
per_listener_settings true
listener {open} 127.0.0.1
allow_anonymous true
listener {password} 127.0.0.1
password_file {folder}/passwords
acl_file {folder}/acl
listener {tls} 127.0.0.1
allow_anonymous true
certfile {folder}/server.crt
keyfile {folder}/server.key
listener {mutual} 127.0.0.1
allow_anonymous true
require_certificate true
cafile {folder}/ca.crt
certfile {folder}/server.crt
keyfile {folder}/server.key
"""


@pytest.fixture(scope="module")
def folder(mosquitto):
    """Keys and passwords, where the user that Mosquitto becomes can read them."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    with tempfile.TemporaryDirectory() as name:

        def run(line):
            subprocess.run(line.split(), cwd=name, check=True, capture_output=True)

        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        run(f"{new} -subj /CN=ca -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign")
        for who in ("server", "client"):
            run(
                f"{new} -subj /CN={who} -keyout {who}.key -out {who}.crt -CA ca.crt -CAkey ca.key "
                "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
            )
        run(f"mosquitto_passwd -c -b passwords fusion {PASSWORD}")
        run(f"mosquitto_passwd -b passwords guest {PASSWORD}")
        Path(name, "acl").write_text("user fusion\ntopic readwrite #\nuser guest\ntopic read x\n")
        for path in (Path(name), *Path(name).iterdir()):
            path.chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def ports(folder):
    ports = {}
    for name in ("open", "password", "tls", "mutual"):
        while (port := free_port()) in ports.values():
            pass
        ports[name] = port
    with local_mosquitto(LISTENERS.format(folder=folder, **ports), ports["mutual"]):
        yield ports


def enter(url, filters=(), **access):
    with Connection(parse_url(url, Access(**access)), filters) as connection:
        return connection


def test_a_password_opens_the_broker_and_is_written_nowhere(ports, connect, launch, tmp_path):
    probe, url = connect(ports["open"]), f"mqtt://fusion@127.0.0.1:{ports['password']}"
    key = "0123456789abcdef0123456789abcdef"
    node = launch(
        *("attach", "--broker", url, "--prefix", probe.prefix, "--json", "--home-assistant"),
        *("--anchors", write(tmp_path / "anchors.csv", "sensor,x,y\nhall,0,0\nden,5,0\nbed,0,5\n")),
        *("--preset", "espresense", "--state", tmp_path / "state", "--record", tmp_path / "r.csv"),
        password=PASSWORD,
    )
    probe.wait_online(1, node)
    probe.publish(f"espresense/devices/irk:{key}/hall", {"irk": key})
    probe.publish(f"espresense/devices/irk:{key}/hall", {"irk": key, "rssi": -70})
    assert probe.estimates(1)[0]["target"].startswith("hidden-")
    journal = (tmp_path / "state" / "journal").read_bytes()
    assert node.stop()["readings"]["used"] == 1
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for text in (journal, *written, *(m.topic.encode() + m.payload for m in probe.heard)):
        assert PASSWORD.encode() not in text
        assert key.encode() not in text


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("protocol", ["auto", "3.1.1"])
def test_a_wrong_password_is_named(ports, monkeypatch, protocol):
    monkeypatch.setenv("SIMNET_PASSWORD", "wrong")
    with pytest.raises(InputError, match=r"refused user 'fusion'.*SIMNET_PASSWORD"):
        enter(f"mqtt://fusion@127.0.0.1:{ports['password']}", protocol=protocol)


def test_nothing_listening_is_one_line_and_exit_status_1(launch):
    node = launch("attach", "--broker", f"mqtt://127.0.0.1:{free_port()}")
    assert node.wait() == 1
    assert node.log.splitlines()[-1].startswith("Error: Nothing is listening at mqtt://127.0.0.1")


@pytest.mark.parametrize(
    "url",
    ["mqtt://me:hunter2@127.0.0.1", "http://127.0.0.1", "127.0.0.1", "mqtt://127.0.0.1:hunter2"],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="--broker") as refusal:
        parse_url(url, Access())
    assert "hunter2" not in str(refusal.value)


def test_estimates_flow_over_tls_with_a_client_certificate(ports, folder, connect, start):
    probe = connect(ports["open"])
    probe.url = f"mqtts://127.0.0.1:{ports['mutual']}"
    files = {"ca": "ca.crt", "certificate": "client.crt", "key": "client.key"}
    start(probe, broker={key: str(folder / name) for key, name in files.items()})
    for second in range(300):
        probe.send("a", {"value": 1, "time": second})
    assert len(probe.estimates(300)) == 300


def test_tls_verifies_the_authority_and_the_host_name(ports, folder):
    ca = str(folder / "ca.crt")
    assert enter(f"mqtts://127.0.0.1:{ports['tls']}", ca=ca).connections == 1
    with pytest.raises(InputError, match=r"not trusted.*--ca"):
        enter(f"mqtts://127.0.0.1:{ports['tls']}")
    with pytest.raises(InputError, match="mismatch"):
        enter(f"mqtts://localhost:{ports['tls']}", ca=ca)


@pytest.mark.parametrize(
    ("scheme", "listener", "remedy"),
    [
        ("mqtt", "tls", "write mqtts://"),
        ("mqtts", "open", "write mqtt://"),
        ("mqtts", "mutual", "client certificate"),
    ],
)
def test_the_wrong_kind_of_port_gets_its_remedy(ports, folder, scheme, listener, remedy):
    access = {"ca": str(folder / "ca.crt")} if scheme == "mqtts" else {}
    with pytest.raises(BrokerError, match=remedy):
        enter(f"{scheme}://127.0.0.1:{ports[listener]}", **access)


def test_certificates_are_never_silently_unused(folder):
    with pytest.raises(InputError, match="does not encrypt"):
        parse_url("mqtt://127.0.0.1", Access(ca=str(folder / "ca.crt")))


def test_a_refused_subscription_is_named(mosquitto, folder):
    """An access list grants every subscription. Only Mosquitto's security plugin refuses one."""
    plugins = [*Path("/usr").glob("lib*/**/mosquitto_dynamic_security.so")][:1] or pytest.skip(
        "Mosquitto's dynamic security plugin is not installed"
    )
    rules = {"defaultACLAccess": {"subscribe": False}, "clients": [], "groups": [], "roles": []}
    path = write(folder / "security.json", json.dumps(rules))
    path.chmod(0o644)
    with (
        mosquitto(f"plugin {plugins[0]}\nplugin_opt_config_file {path}\n") as port,
        pytest.raises(InputError, match="refused the subscription to simnet/readings/#"),
    ):
        enter(f"mqtt://127.0.0.1:{port}", ["simnet/readings/#"])


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_user_who_may_not_publish_is_told(ports, monkeypatch, caplog, protocol):
    monkeypatch.setenv("SIMNET_PASSWORD", PASSWORD)
    monkeypatch.setattr(service, "SILENCE", 0.1)
    broker = parse_url(f"mqtt://guest@127.0.0.1:{ports['password']}", Access(protocol=protocol))
    node = service.Service(broker, Config(), make_plans(Config()), "all", "node")
    node.run(lambda: "No readings" in caplog.text)
    assert "did not pass this node's status back" in caplog.text


def test_replay_fails_when_its_readings_are_denied(ports, monkeypatch):
    monkeypatch.setenv("SIMNET_PASSWORD", PASSWORD)
    broker = parse_url(f"mqtt://guest@127.0.0.1:{ports['password']}", Access())
    with pytest.raises(InputError, match="refuses the readings"):
        replay([(0.0, "simnet/readings/a", b"1")], broker, Topics(), 0)


def test_a_broker_without_version_5_gets_3_1_1():
    """Mosquitto cannot be told to refuse version 5, so a few bytes play an older broker."""
    versions = []

    def answer(server):
        for code in (1, 0):  # unacceptable protocol version, then accepted
            with server.accept()[0] as link:
                versions.append(link.recv(100)[8])
                link.sendall(bytes([0x20, 2, 0, code]))
                link.recv(100)

    with socket.create_server(("127.0.0.1", 0)) as server:
        older = threading.Thread(target=answer, args=[server], daemon=True)
        older.start()
        assert not enter(f"mqtt://127.0.0.1:{server.getsockname()[1]}").modern
        older.join()
    assert versions == [5, 4]


def test_a_local_broker_dies_with_its_command(mosquitto, launch, wait_for):
    node = launch("attach", "--broker", "local")
    port = int(wait_for(lambda: re.search(r"mqtt://127.0.0.1:(\d+)", node.log))[1])
    assert enter(f"mqtt://127.0.0.1:{port}").connections == 1
    node.kill()

    def gone():
        with socket.socket() as link:
            return link.connect_ex(("127.0.0.1", port)) != 0

    wait_for(gone)
