"""A running `dask scheduler` with separate `dask worker` processes."""

import os
import subprocess
from importlib.metadata import version

import pytest
from distributed import LocalCluster, Security

import kervox
from tests.builders import audio_tree, small_corpus
from tests.clusters.parts import address_file, cluster_file, scheduler, worker
from tests.processes import LOOPBACK, command, free_port


@pytest.fixture
def corpus(tmp_path):
    return small_corpus(tmp_path / "in")


@pytest.fixture
def expected(corpus, tmp_path):
    kervox.enhance(corpus, tmp_path / "expected", workers=1)
    return audio_tree(tmp_path / "expected")


def shadowed(folder):
    return {"env": os.environ | {"PYTHONPATH": str(folder)}}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """That of a scheduler which cannot import Kervox."""
    (folder := tmp_path_factory.mktemp("bare")).joinpath("kervox.py").write_text(
        "raise ImportError"
    )
    with scheduler(port := free_port(), "--no-dashboard", **shadowed(folder)):
        yield f"tcp://{LOOPBACK}:{port}"


def test_no_worker_is_an_error(address, corpus, tmp_path):
    with pytest.raises(kervox.ClusterError, match="no worker for 1 s"):
        kervox.enhance(corpus, tmp_path / "out", cluster=address_file(tmp_path, address, timeout=1))


def test_no_scheduler_is_an_error(corpus, tmp_path):
    cluster = address_file(tmp_path, f"tcp://{LOOPBACK}:{free_port()}", timeout=0.5)
    with pytest.raises(kervox.ClusterError, match=r"cluster\.yaml: the cluster did not start"):
        kervox.enhance(corpus, tmp_path / "out", cluster=cluster)


def test_a_run_goes_on_without_the_page_and_checks_paths(address, corpus, expected, tmp_path):
    cluster = address_file(tmp_path, address)
    with worker(address, cwd="/"), worker(address, cwd="/"):
        arguments = command("enhance", "in", "out", "--cluster", cluster)
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, "cannot show Kervox's page" in result.stderr) == (0, True)
        assert audio_tree(tmp_path / "out") == expected

        # This file system lives in one process's memory, so workers cannot reach it.
        kervox.enhance(corpus, "memory://only/here", workers=1)
        with pytest.raises(kervox.ClusterError, match=r"worker at .* cannot read memory://only"):
            kervox.enhance("memory://only/here", tmp_path / "other", cluster=cluster)
        with pytest.raises(kervox.ClusterError, match=r"worker at .* cannot write to memory://out"):
            kervox.enhance(corpus, "memory://out/put", cluster=cluster)
    assert audio_tree(tmp_path / "other") == {}


def test_another_version_is_refused(address, corpus, tmp_path):
    (record := tmp_path / "site/kervox-0.0.1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: kervox\nVersion: 0.0.1\n")
    message = f"has Kervox 0.0.1, but this is {version('kervox')}"
    with (
        worker(address, **shadowed(record.parent)),
        pytest.raises(kervox.ClusterError, match=message),
    ):
        kervox.enhance(corpus, tmp_path / "out", cluster=address_file(tmp_path, address))
    assert audio_tree(tmp_path / "out") == {}


def test_tls(corpus, expected, tmp_path):
    for name in ("ours", "theirs"):
        keys = Security.temporary()
        (tmp_path / f"{name}.pem").write_text(keys.tls_client_cert)
        (tmp_path / f"{name}.key").write_text(keys.tls_client_key)
    pem, address = tmp_path / "ours.pem", f"tls://{LOOPBACK}:{(port := free_port())}"
    flags = "--tls-ca-file", pem, "--tls-cert", pem, "--tls-key", tmp_path / "ours.key"

    def run(name, **settings):
        tls = {"ca_file": "ours.pem", "cert": f"{name}.pem", "key": f"{name}.key"}
        cluster = address_file(tmp_path, address, tls=tls, **settings)
        kervox.enhance(corpus, tmp_path / "out", cluster=cluster)

    with scheduler(port, "--no-dashboard", *flags), worker(address, *flags):
        with pytest.raises(kervox.ClusterError, match="did not start"):
            run("theirs", timeout=1)
        run("ours")
    assert audio_tree(tmp_path / "out") == expected


def test_a_manager_by_its_class_with_dasks_settings(corpus, expected, tmp_path):
    settings = {"dask": {"distributed": {"scheduler": {"allowed-failures": 7}}}}
    kind = "tests.clusters.test_address.OwnCluster"
    cluster = cluster_file(tmp_path, type=kind, options={"size": 1}, **settings)
    kervox.enhance(corpus, tmp_path / "out", cluster=cluster)
    assert audio_tree(tmp_path / "out") == expected
    assert OwnCluster.allowed_failures == 7


class OwnCluster(LocalCluster):
    def __init__(self, size):
        loopback = {"protocol": "tcp", "host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0"}
        super().__init__(n_workers=size, processes=False, **loopback)
        OwnCluster.allowed_failures = self.scheduler.allowed_failures
