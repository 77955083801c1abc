"""Kervox's page on Dask's dashboard. All of this runs in the scheduler.

Each client keeps its run's figures in the scheduler's metadata, and the page reads them there.
"""

import json
import time
from pathlib import Path
from typing import Any

from tornado import web

PAGE = "kervox"
# A run that has been silent for this long has ended or died.
_FORGOTTEN_AFTER_SECONDS = 600


def add_page(dask_scheduler: Any) -> bool:
    """Add it once. Dask has no public way to do this on a scheduler that is running."""
    application = dask_scheduler.http_application
    _recent_runs(dask_scheduler)
    if not application.settings.get(PAGE):
        routes = [
            (rf".*/{PAGE}", _Page),
            (rf".*/{PAGE}\.json", _Runs, {"scheduler": dask_scheduler}),
        ]
        application.add_handlers(".*", routes)
        application.settings[PAGE] = True
        if any("Bokeh" in type(each).__name__ for each in application.applications):
            _add_to_menu(dask_scheduler)
    return True


class DaskPagesOnDemand(web.Application):
    """Stands in for Dask's own pages until one is asked for: Bokeh takes 0.3 s to load."""

    def __init__(self, scheduler: Any) -> None:
        super().__init__()
        self._scheduler = scheduler
        scheduler.http_application.add_application(self)

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        application = self._scheduler.http_application
        application.applications.remove(self)
        _add_to_menu(self._scheduler)
        connect(application, self._scheduler.http_server, self._scheduler)
        return application.find_handler(request, **options)


def _add_to_menu(scheduler: Any) -> None:
    from distributed.dashboard.scheduler import template_variables

    template_variables(scheduler)["pages"].insert(0, PAGE)


def _recent_runs(scheduler: Any) -> list[dict[str, Any]]:
    kept, runs = scheduler.get_metadata(keys=[PAGE], default={}), []
    for name, text in list(kept.items()):
        runs.append(json.loads(text))
        runs[-1]["age"] = time.time() - runs[-1]["time"]
        if runs[-1]["age"] > _FORGOTTEN_AFTER_SECONDS:
            del kept[name], runs[-1]
    return runs[::-1]


class _Page(web.RequestHandler):
    def get(self) -> None:
        self.write(Path(__file__).with_suffix(".html").read_bytes())


class _Runs(web.RequestHandler):
    def initialize(self, scheduler: Any) -> None:
        self._scheduler = scheduler

    def get(self) -> None:
        self.write({"runs": _recent_runs(self._scheduler)})
