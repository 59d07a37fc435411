import json
import signal
import socket
import subprocess
import sys
import time

import pytest

import simnet
from simnet.live.mqtt.mosquitto import free_port
from simnet.sweeps import cases, running, workers

SWEEP = [sys.executable, "-m", "simnet", "sweep"]


def on_loopback(kind, **options):
    """A Dask server. Each has an HTTP port too, which by default listens on every interface."""
    address = {"host": "127.0.0.1", "port": free_port()}
    http = {"dashboard": False, "dashboard_address": f"127.0.0.1:{free_port()}"}
    return {"cls": kind, "options": address | http | options}


def test_a_dask_cluster_gets_the_files_and_gives_the_local_table(scenario, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    vary = {"network.loss": [0, 0.3]}
    local = simnet.sweep(scenario, 4, vary, workers=1)

    def without_the_files(*arguments):
        for name in "mine.py", "anchors.csv":
            (tmp_path / name).unlink()
        return workers.as_finished(*arguments)

    monkeypatch.setattr(running, "as_finished", without_the_files)
    processes = {
        name: on_loopback(
            distributed.Nanny, worker_port=free_port(), nthreads=2, local_directory=tmp_path
        )
        for name in "ab"
    }
    with distributed.SpecCluster(processes, on_loopback(distributed.Scheduler)) as cluster:
        remote = simnet.sweep(scenario, 4, vary, scheduler=cluster.scheduler_address)
        assert (cluster.scheduler.n_tasks, len(cluster.scheduler.workers)) == (8, 2)
    assert remote.summary == local.summary


def test_a_scheduler_that_does_not_answer_is_named(scenario, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as deaf, pytest.raises(ConnectionError, match="No Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        simnet.sweep(scenario, 1, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_worker_with_other_code_refuses(scenario, monkeypatch):
    versions = iter(["ours", "ours", "theirs"])
    monkeypatch.setattr(cases, "code_digest", lambda: next(versions))
    with pytest.raises(simnet.InputError, match="same release"):
        simnet.sweep(scenario, 1, workers=1)


def test_a_failing_rule_names_its_run(scenario, tmp_path):
    (tmp_path / "mine.py").write_text("def drifting(shares): return 1 / 0")
    with pytest.raises(ZeroDivisionError, match=r"'network.loss': 0.2, 'seed': 3"):
        simnet.sweep(scenario, 2, {"network.loss": [0.2]}, seed=3, workers=1)


def test_a_script_needs_no_main_guard_and_workers_change_nothing(scenario, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import json, simnet\n"
        f"print(json.dumps(simnet.sweep({str(scenario)!r}, 5, workers=2).summary))\n"
    )
    printed = subprocess.check_output([sys.executable, script])
    assert json.loads(printed) == simnet.sweep(scenario, 5, workers=1).summary


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_keeps_its_runs_and_leaves_no_worker(scenario, tmp_path, stop):
    out = tmp_path / "out"
    journal = out / "journal.jsonl"
    command = [*SWEEP, scenario, "--runs", "5000", "--workers", "2", "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not journal.exists() or journal.read_bytes().count(b"\n") < 6:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(stop)
        # The workers hold this pipe too, so it closes only once they have all gone.
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in errors
    assert ("The same sweep resumes" in errors) == (stop == signal.SIGINT)

    shares = []
    resumed = simnet.sweep(scenario, 2, workers=1, out=out, progress=shares.append)
    assert len(shares) < 2
    assert resumed.summary == simnet.sweep(scenario, 2, workers=1).summary


def test_the_command_prints_one_json_object(scenario):
    command = [*SWEEP, scenario, "--runs", "2", "--workers", "1", "--seed", "3", "--json"]
    command += ["--vary", "fusion.rule=lmse,ci", "--set", "duration=1"]
    command += ["--vary", "sensors.noise=0.1,[1,1,1,2,2]"]
    vary = {"fusion.rule": ["lmse", "ci"], "sensors.noise": [0.1, [1, 1, 1, 2, 2]]}
    expected = simnet.sweep(scenario, 2, vary, overrides={"duration": 1}, seed=3, workers=1)
    assert json.loads(subprocess.check_output(command)) == expected.summary


def test_a_bad_option_exits_2_with_one_line():
    command = [*SWEEP, "tracking", "--runs", "2", "--vary", "fusion.rule"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "KEY=A,B,C" in done.stderr


def test_a_missing_extra_exits_1_with_its_remedy(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, errors = command(f"sweep array --runs 1 --scheduler 127.0.0.1:{free_port()}")
    assert (status, errors.count("\n")) == (1, 1)
    assert "pip install '.[dask]'" in errors
