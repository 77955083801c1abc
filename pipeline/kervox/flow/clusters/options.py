"""Checking what cluster.yaml passes through to Dask, which ignores or hangs on many mistakes."""

import importlib
import inspect
import re
from typing import Annotated, Any

import dask
import distributed
import pydantic
from dask.utils import parse_bytes
from distributed.deploy.cluster import Cluster

from kervox.errors import missing_extra
from kervox.flow.clusters.settings import Settings, tidy_keys, unknown_key

_CLASSES = {
    "local": "distributed.LocalCluster",
    "address": "distributed.Client",
    "ssh": "distributed.SSHCluster",
    "slurm": "dask_jobqueue.SLURMCluster",
}
_REQUIRED = {"address": ("address", "scheduler_file"), "ssh": ("hosts",)}
# Sections of Dask's configuration whose keys are the user's to choose.
_OPEN_SECTIONS = ("environ", "pre-spawn-environ", "resources", "bokeh-application")


def _check_size(given: Any) -> Any:
    if given not in ("auto", None):
        parse_bytes(given)
    return given


_COUNT, _SIZE = pydantic.PositiveInt, Annotated[Any, pydantic.AfterValidator(_check_size)]
_VALUES: dict[str, Any] = {
    "n_workers": pydantic.NonNegativeInt,
    "threads_per_worker": _COUNT,
    "cores": _COUNT,
    "processes": _COUNT | bool,
    "memory": _SIZE,
    "memory_limit": _SIZE,
    "address": str,
    "hosts": Annotated[list[str], pydantic.Field(min_length=2)],
    "scheduler_options": dict[str, Any],
    "worker_options": dict[str, Any],
}
_NESTED: dict[str, list[Any]] = {
    "scheduler_options": [distributed.Scheduler],
    "worker_options": [distributed.Nanny, distributed.Worker],
}


def manager_of(settings: Settings) -> Any:
    """Return the class or function that `options` are for."""
    module, _, name = _CLASSES.get(settings.type, settings.type).rpartition(".")
    try:
        if settings.type == "ssh":
            importlib.import_module("asyncssh")
        manager = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        problem = missing_extra("cluster") if settings.type in _CLASSES else str(error)
        raise settings.error("type", problem) from None
    is_manager = inspect.isclass(manager) and issubclass(manager, Cluster)
    if settings.type not in _CLASSES and not is_manager:
        raise settings.error("type", f"{settings.type} is not a Dask cluster manager")
    return manager


def is_job_queue(manager: Any) -> bool:
    return getattr(manager, "job_cls", None) is not None


def check_options(settings: Settings) -> dict[str, Any]:
    """Return them with their keys tidied. Another manager's own are left for it to judge."""
    manager = manager_of(settings)
    if settings.type not in _CLASSES and not is_job_queue(manager):
        return settings.options
    try:
        options = tidy_keys(settings.options)
    except ValueError as error:
        raise settings.error("options", str(error)) from None
    takers = [manager]
    if settings.is_local:
        takers += [distributed.Nanny, distributed.Worker]
    elif is_job_queue(manager):
        takers.append(manager.job_cls)
    _check_names(settings, "options", options, takers)

    for key in options.keys() & _VALUES.keys():
        try:
            options[key] = pydantic.TypeAdapter(_VALUES[key]).validate_python(options[key])
        except pydantic.ValidationError as error:
            problem = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise settings.error(f"options.{key}", problem) from None
        except TypeError:
            raise settings.error(f"options.{key}", "expected a size such as 4 GB") from None
    for key, takers in _NESTED.items():
        _check_names(settings, f"options.{key}", options.get(key, {}), takers, "n_workers")
    if (required := _REQUIRED.get(settings.type)) and not options.keys() & required:
        raise settings.error(f"options.{required[0]}", f"type {settings.type} needs it")
    return options


def _check_names(
    settings: Settings, where: str, given: dict[str, Any], takers: list[Any], *others: str
) -> None:
    functions = [base for taker in takers for base in getattr(taker, "__mro__", [taker, None])[:-1]]
    known = set(others) | {
        name
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    for key in given.keys() - known:
        raise settings.error(where, unknown_key(key, known))


def check_config(settings: Settings) -> None:
    """Check `dask` against the defaults of the libraries that are loaded."""
    defaults = dask.config.merge(*dask.config.defaults, {"logging": {}})
    for dotted, value in settings.config.items():
        node, keys = defaults, dotted.split(".")
        for depth, key in enumerate(keys):
            if (
                not isinstance(node, dict)
                or not node
                or (depth and keys[depth - 1] in _OPEN_SECTIONS)
            ):
                break
            if (name := dask.config.canonical_name(key, node)) not in node:
                raise settings.error(".".join(["dask", *keys[:depth]]), unknown_key(key, node))
            node = node[name]
        else:
            _check_value(settings, f"dask.{dotted}", value, node)


def _check_value(settings: Settings, where: str, value: Any, default: Any) -> None:
    if isinstance(default, bool) and not isinstance(value, bool):
        raise settings.error(where, "expected true or false")
    if isinstance(default, dict) and value is not None:
        raise settings.error(where, "it is a section, with keys of its own")
    is_quantity = re.fullmatch(r"[\d.]+ ?[A-Za-z]*", str(default))
    if is_quantity and isinstance(value, str) and not re.match(r"[\d.]|inf", value):
        raise settings.error(where, f"expected something like its default, {default}")
