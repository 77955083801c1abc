"""A real SSH server and a one-node SLURM, on loopback. They need root: `make test-cluster`."""

import getpass
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import kervox
from tests.builders import manifest, noisy, read, small_corpus, write
from tests.clusters.parts import cluster_file
from tests.processes import LOOPBACK, free_port, is_listening, server, wait_until

pytestmark = pytest.mark.cluster

SLURM_CONF = """
ClusterName=kervox
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=batch Nodes=ALL Default=YES
"""


@pytest.fixture
def check_run(tmp_path):
    corpus = small_corpus(tmp_path / "in")

    def check(cluster, **settings):
        kervox.enhance(corpus, tmp_path / "out", cluster=cluster, **settings)
        kervox.enhance(corpus, tmp_path / "expected", **settings)
        assert manifest(tmp_path / "out") == manifest(tmp_path / "expected")
        for name in manifest(tmp_path / "out"):  # Another BLAS kernel may round otherwise.
            made, expected = (read(tmp_path / each / name) for each in ("out", "expected"))
            np.testing.assert_allclose(made, expected, atol=2**-15)

    return check


@pytest.fixture
def sshd(tmp_path):
    """Yield the options that log in."""
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    Path("/run/sshd").mkdir(exist_ok=True)
    port = free_port()
    (tmp_path / "known").write_text(f"[{LOOPBACK}]:{port} {(tmp_path / 'host.pub').read_text()}")
    settings = (
        f"ListenAddress={LOOPBACK}",
        f"AuthorizedKeysFile={tmp_path}/user.pub",
        "StrictModes=no",
    )
    arguments = ["/usr/sbin/sshd", "-D", "-f", os.devnull, "-p", port, "-h", tmp_path / "host"]
    with server([*arguments, *(f"-o{each}" for each in (*settings, "PidFile=none"))]) as process:
        wait_until(lambda: is_listening(port))
        keys = {"client_keys": [str(tmp_path / "user")], "known_hosts": str(tmp_path / "known")}
        yield {"port": port, "username": getpass.getuser(), **keys}
        wait_until(lambda: not process.children())


def test_ssh(sshd, check_run, tmp_path):
    options = {"hosts": [LOOPBACK] * 3, "connect_options": sshd, "remote_python": sys.executable}
    check_run(cluster_file(tmp_path, type="ssh", options=options))


def test_a_refused_login_is_an_error(sshd, check_run, tmp_path):
    login = sshd | {"client_keys": [str(tmp_path / "host")]}
    options = {"hosts": [LOOPBACK] * 2, "connect_options": login}
    with pytest.raises(kervox.ClusterError, match=r"did not start.*Permission denied"):
        check_run(cluster_file(tmp_path, type="ssh", options=options))


def jobs(*flags):
    return subprocess.check_output(["squeue", "--noheader", *flags], text=True).splitlines()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """Yield the options for a job of one worker."""
    folder, ports = tmp_path_factory.mktemp("slurm"), (free_port(), free_port())
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    host = os.uname().nodename.partition(".")[0]
    text = SLURM_CONF.format(host=host, folder=folder, controller_port=ports[0], node_port=ports[1])
    (folder / "slurm.conf").write_text(text)
    files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = ["munged", "-F", "--force", *(f"--{k}={folder}/munge.{v}" for k, v in files.items())]
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "SLURM_CONF", f"{folder}/slurm.conf"
        )
        stack.enter_context(server(munge))
        wait_until((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(server([daemon, "-D"]))
        wait_until(lambda: b"idle" in subprocess.run(["sinfo"], capture_output=True).stdout)
        places = {"log_directory": str(folder), "shared_temp_directory": str(folder)}
        loopback = {"scheduler_options": {"host": LOOPBACK}}
        yield {"queue": "batch", "cores": 1, "memory": "1 GB", **places, **loopback}


def test_slurm_at_a_fixed_size(slurm, check_run, tmp_path):
    check_run(cluster_file(tmp_path, type="slurm", options=slurm | {"n_workers": 2}, timeout=60))
    wait_until(lambda: not jobs())


def test_slurm_grows_with_the_work(slurm, check_run, tmp_path):
    write(tmp_path / "in/long.wav", noisy(60))
    before = len(jobs("--states=all"))
    cluster = cluster_file(tmp_path, type="slurm", options=slurm, adapt={"maximum": 2}, timeout=60)
    check_run(cluster, patch_step=1)
    assert len(jobs("--states=all")) == before + 2
    wait_until(lambda: not jobs())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"queue": "nowhere"}, "(?s)did not start.*nvalid partition"),
        ({"job_extra_directives": ["--hold"]}, "no worker for 5 s"),
    ],
)
def test_a_job_that_never_runs_is_an_error(slurm, check_run, tmp_path, change, message):
    with pytest.raises(kervox.ClusterError, match=message):
        check_run(cluster_file(tmp_path, type="slurm", options=slurm | change, timeout=5))
    wait_until(lambda: not jobs())
