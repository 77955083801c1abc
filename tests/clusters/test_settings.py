"""cluster.yaml: what is read, and what each mistake is told."""

import re
from pathlib import Path

import pytest

import kervox
from kervox.flow.clusters.reading import read_settings
from tests.builders import small_corpus

SHIPPED = Path(__file__).parents[2] / "cluster.yaml"
PLAIN = "type: local\noptions:\n  n_workers: 2\n  memory_limit: 1 GB\ntimeout: 90\n"


def read(folder, content):
    (path := folder / "cluster.yaml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return read_settings(path)


def test_the_shipped_file_works_as_it_is(tmp_path):
    assert (
        kervox.enhance(small_corpus(tmp_path / "in"), tmp_path / "out", cluster=SHIPPED).done == 3
    )


def test_its_other_forms_are_valid(tmp_path):
    for name in ("ca.pem", "client.pem", "client.key"):
        (tmp_path / name).touch()
    forms = [re.sub("(?m)^# ", "", form) for form in re.split("# --- .*", SHIPPED.read_text())[1:]]
    kinds = [read(tmp_path, form).type for form in forms if "kubernetes" not in form]
    assert kinds == ["address", "ssh", "slurm", "local"]
    assert read(tmp_path, forms[2]).options["walltime"] == "02:00:00"


def test_it_is_read_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cluster.yaml").write_text("type: nonsense")
    assert kervox.enhance(small_corpus(tmp_path / "in"), "out", workers=1).done == 3


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "# Our cluster\n---\n\n" + PLAIN.replace("\n", "  \n\n"),
        PLAIN.replace("type: local", "Type: Local").replace("n_workers", "N-Workers"),
        PLAIN.replace("2", "'2'").replace("90", "1.5 minutes"),
    ],
)
def test_it_may_be_saved_or_typed_in_other_ways(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tpye: local", "unknown key tpye; did you mean type"),
        ("type: slrum", "type: 'slrum' is not local"),
        ("type: os.system", "not a Dask cluster manager"),
        ("type: nowhere.Cluster", "type: No module named 'nowhere'"),
        ("options: {n_wokers: 2}", "options: unknown key n_wokers; did you mean n_workers"),
        ("options: {n_workers: many}", "options.n_workers: "),
        ("options: {memory_limit: lots}", "options.memory_limit: "),
        ("type: address", "options.address: type address needs it"),
        ("type: ssh\noptions: {hosts: [a]}", "options.hosts: "),
        ("type: slurm\noptions: {walltim: 1}", "did you mean walltime"),
        ("type: slurm\noptions: {scheduler_options: {prot: 1}}", "unknown key prot"),
        ("adapt: {minimum: 3, maximum: 2}", "adapt.minimum: it is above"),
        ("timeout: soon", "timeout: expected seconds"),
        ("timeout: -1", "timeout: "),
        ("tls: {ca_file: no.pem, cert: no.pem}", "tls.ca_file: there is no file"),
        ("dask: {distributed.scheduler.alowed-failures: 1}", "did you mean allowed-failures"),
        ("dask: {distributed.scheduler.work-stealing: perhaps}", "expected true or false"),
        ("type: local\ntype: ssh", "line 2: found duplicate key"),
        ("options:\n\tn_workers: 2", "line 2: "),
        ("type:local", "expected lines such as"),
        ("x: !!python/object/apply:os.getcwd []", "line 1: "),
        pytest.param("#" * 2**21, "it is larger than", id="large"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(kervox.UsageError, match=rf"cluster\.yaml.*{re.escape(message)}"):
        read(tmp_path, content)
