"""Kervox as a stranger installs it: `make test-package`."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.builders import read, write

pytestmark = pytest.mark.package
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_works_read_only_and_without_a_compiler(tmp_path, origin):
    wanted = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT], cwd=tmp_path, check=True
        )
        (wanted,) = tmp_path.glob("*.whl")
    venv.create(home := tmp_path / "venv", with_pip=True)
    no_compiler = {"CC": "false", "CXX": "false"}
    subprocess.run(
        [home / "bin/pip", "install", "--quiet", wanted], env=os.environ | no_compiler, check=True
    )
    assert list(home.glob("lib/*/site-packages/kervox/py.typed"))

    # Root ignores permissions, so the install is mounted read-only, in a namespace of its own.
    write(tmp_path / "in.wav")
    steps = [f"{shutil.which('mount')} --bind -o ro venv venv", "kervox demo --quiet"]
    script = " && ".join([*steps, "kervox enhance in.wav out.wav --quiet"])
    result = subprocess.run(
        [shutil.which("unshare"), "--map-root-user", "--mount", "/bin/sh", "-c", script],
        cwd=tmp_path,
        env={"PATH": str(home / "bin"), "HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "kervox-demo/report.html").exists()
    assert read(tmp_path / "out.wav").shape == read(tmp_path / "in.wav").shape
