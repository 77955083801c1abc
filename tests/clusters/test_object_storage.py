"""Corpora, stores, models and outputs on a real S3 server, on loopback."""

import os
import shutil
import subprocess
from contextlib import suppress

import fsspec
import numpy as np
import pytest

import kervox
from kervox.flow.clusters.local import local_cluster
from tests import examples
from tests.builders import audio_tree, noisy, small_corpus, voices, write
from tests.clusters import saboteur
from tests.clusters.parts import address_file
from tests.processes import (
    LOOPBACK,
    command,
    free_port,
    is_listening,
    kervox_process,
    server,
    wait_until,
)

KEY, SECRET = "dummy-key-3141", "dummy-secret-2718"
IDENTITIES = (
    '{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],'
    f' "credentials": [{{"accessKey": "{KEY}", "secretKey": "{SECRET}"}}]}}]}}'
)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS is not installed")
    folder, port = tmp_path_factory.mktemp("weed"), free_port()
    (folder / "s3.json").write_text(IDENTITIES)
    flags = [f"-dir={folder}", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", f"-s3.port={port}"]
    flags += [
        "-s3",
        f"-s3.config={folder}/s3.json",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
    ]
    flags += ["-master.volumeSizeLimitMB=256", "-volume.max=32", "-master.raftHashicorp"]
    ports = ("master.port", "volume.port", "filer.port")
    flags += [
        f"-{name}={free_port()}" for name in (*ports, *(f"{n}.grpc" for n in (*ports, "s3.port")))
    ]
    environment = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "KERVOX_TEST_LOG": str(folder / "tasks"),
    }

    def has_bucket():
        with suppress(Exception):
            filesystem.makedirs("bucket", exist_ok=True)
            filesystem.pipe_file("bucket/ready", b"yes")
            return True

    with server(["weed", "server", *flags], cwd=folder), pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        saboteur.Log().clear()
        filesystem = fsspec.filesystem("s3", use_listings_cache=False)
        wait_until(lambda: is_listening(port))
        wait_until(has_bucket)
        yield filesystem


@pytest.fixture(scope="module")
def client(s3):
    with local_cluster(2, {"preload": saboteur.__file__}) as client:
        yield client


def upload(s3, folder, prefix):
    s3.pipe({f"bucket/{prefix}/{name}": content for name, content in audio_tree(folder).items()})
    return f"s3://bucket/{prefix}"


def objects(s3, url, hidden=False):
    keys = [key for key in s3.find(url) if hidden or "/.kervox" not in key]
    return {key.removeprefix(f"{url[5:]}/"): s3.cat_file(key) for key in keys}


def test_both_branches_equal_those_on_disk(s3, client, tmp_path):
    corpus = voices(tmp_path / "in", range(1, 5))
    write(corpus / "john/[a] *é?.mp3", noisy(1))
    (corpus / "john/bad.wav").write_text("text")
    url, options = upload(s3, corpus, "voices"), {"client": client, "recipe": "paper"}
    expected = kervox.run(corpus, tmp_path / "out", **options)
    assert kervox.run(url, "s3://bucket/run", **options) == expected
    assert objects(s3, "s3://bucket/run") == audio_tree(tmp_path / "out")

    named = kervox.identify(
        "s3://bucket/run/speakers.zarr", url, output="s3://bucket/who.csv", client=client
    )
    assert named == kervox.identify(tmp_path / "out/speakers.zarr", corpus)
    assert s3.cat_file("bucket/who.csv").count(b"\n") == 14
    assert b"data:audio" in kervox.report("s3://bucket/run", client=client).read_bytes()
    written = b"".join(objects(s3, "s3://bucket/run", hidden=True).values())
    assert (KEY.encode() in written, SECRET.encode() in written) == (False, False)


def test_a_store_a_single_file_and_a_mix(s3, client, tmp_path):
    corpus, store = small_corpus(tmp_path / "in"), "s3://bucket/stores/s.zarr"
    url = upload(s3, corpus, "small")
    assert kervox.ingest(url, store, client=client).done == 3
    assert kervox.ingest(url, store, client=client).up_to_date == 3
    assert kervox.waveform(kervox.open_store(store), "ann/one.wav").shape == (1, 16000)
    kervox.enhance(store, tmp_path / "stored", client=client)
    kervox.enhance(f"{url}/ann/one.wav", "s3://bucket/single/one.wav")
    expected = {"one.wav": (tmp_path / "stored/ann/one.wav").read_bytes()}
    assert objects(s3, "s3://bucket/single", hidden=True) == expected

    kervox.mix(url, "s3://bucket/mixed", noise=f"hum={url}/bob", snr=5, client=client)
    kervox.mix(corpus, tmp_path / "mixed", noise=f"hum={corpus}/bob", snr=5, client=client)
    assert objects(s3, "s3://bucket/mixed") == audio_tree(tmp_path / "mixed")
    assert len(kervox.score(url, "s3://bucket/mixed", client=client).cards) == 3


def test_a_listing_of_more_than_1000_keys(s3, client, tmp_path):
    sound = write(tmp_path / "x.wav", np.zeros(8)).read_bytes()
    s3.pipe({f"bucket/many/{n:04}.{'txt' if n % 20 else 'wav'}": sound for n in range(1101)})
    assert kervox.enhance("s3://bucket/many", tmp_path / "out", client=client).done == 56
    assert (tmp_path / "out/1100.wav").exists()


@pytest.mark.parametrize("name", ["enhance", "ingest"])
def test_a_killed_run_resumes_and_a_second_is_refused(s3, client, tmp_path, name):
    corpus, log = small_corpus(tmp_path / "in"), saboteur.Log()
    write(corpus / "long.wav", noisy(300))
    function, output = getattr(kervox, name), f"s3://bucket/resumed/{name}"
    function(corpus, tmp_path / "expected", client=client)
    log.clear()
    log.hold_after(6)
    cluster = address_file(tmp_path, client.scheduler.address)
    with kervox_process(name, corpus, output, "--cluster", cluster):
        wait_until(lambda: len(log.tasks()) == 8)
        with pytest.raises(kervox.UsageError, match="another run"):
            function(corpus, output, client=client)
    log.clear()
    function(corpus, output, client=client)
    assert sum(seconds for _, seconds, _ in log.tasks()) < 280
    assert objects(s3, output) == audio_tree(tmp_path / "expected")
    assert function(corpus, output, client=client).up_to_date == 4


def test_the_manuals_example_and_a_manifest(s3, tmp_path):
    upload(s3, small_corpus(tmp_path / "in"), "small")
    (arguments,) = (line for line in examples.commands() if "s3://" in " ".join(line))
    result = subprocess.run(command(*arguments, "--quiet"), cwd=examples.ROOT, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert kervox.enhance("s3://bucket/clean/manifest.csv", tmp_path / "out", workers=1).done == 3


def test_credentials_are_never_repeated(s3, tmp_path):
    wrong = os.environ | {"AWS_SECRET_ACCESS_KEY": f"not-{SECRET}"}
    for source in ("s3://bucket/small", f"s3://{KEY}:{SECRET}@bucket/small"):
        arguments = command("enhance", source, tmp_path / "out")
        result = subprocess.run(arguments, env=wrong, capture_output=True, text=True)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert (KEY in result.stderr, SECRET in result.stderr) == (False, False)
