import os
import shutil
from pathlib import Path

import pytest
from distributed import Client
from hypothesis import settings
from playwright.sync_api import sync_playwright

from kervox.flow.clusters.local import local_cluster

settings.register_profile("kervox", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("kervox")


@pytest.fixture(scope="session")
def data():
    """The folder of real audio."""
    if "KERVOX_DATA" not in os.environ:
        pytest.skip("KERVOX_DATA is not set")
    return Path(os.environ["KERVOX_DATA"])


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@pytest.fixture
def threaded_client():
    """A caller's client whose workers live in this process."""
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=3, **loopback) as client:
        yield client
