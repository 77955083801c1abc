"""Reading and checking cluster.yaml. No message repeats a value that could be a password."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from kervox.errors import UsageError
from kervox.storage.locations import PathLike, locate, read_range

TYPES = ("local", "address", "ssh", "slurm")
_LARGEST_FILE = 2**20
_SECONDS_TO_CONNECT, _SECONDS_IN_A_QUEUE = 60.0, 3600.0


class _Section(pydantic.BaseModel, extra="forbid"):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            raise ValueError("expected lines such as `key: value`")
        tidied = tidy_keys(given)
        for key in tidied.keys() - cls.model_fields.keys():
            raise ValueError(unknown_key(key, cls.model_fields))
        return {key: value for key, value in tidied.items() if value is not None}


class Tls(_Section):
    """Without `key`, it is in the certificate's file."""

    ca_file: Path
    cert: Path
    key: Path | None = None


class Adapt(_Section):
    """The limits, in workers."""

    minimum: pydantic.NonNegativeInt = 0
    maximum: pydantic.PositiveInt


class Settings(_Section):
    type: str = "local"
    options: dict[str, Any] = {}
    adapt: Adapt | None = None
    timeout: float | None = pydantic.Field(None, gt=0, allow_inf_nan=False)
    tls: Tls | None = None
    dask: dict[str, Any] = {}
    _file: str = ""

    @pydantic.field_validator("type")
    @classmethod
    def _check_type(cls, given: str) -> str:
        if given.lower() in TYPES:
            return given.lower()
        if not re.fullmatch(r"\w+(\.\w+)+", given):
            raise ValueError(
                f"{given!r} is not {', '.join(TYPES)} or a class such as dask_jobqueue.PBSCluster"
            )
        return "local" if re.fullmatch(r"(dask\.)?distributed\..*LocalCluster", given) else given

    @pydantic.field_validator("timeout", mode="before")
    @classmethod
    def _as_seconds(cls, given: Any) -> Any:
        from dask.utils import parse_timedelta

        try:
            return parse_timedelta(given) if isinstance(given, str) else given
        except (KeyError, ValueError, IndexError):
            raise ValueError("expected seconds, or a time such as 10 minutes") from None

    @property
    def is_local(self) -> bool:
        return self.type == "local"

    @property
    def seconds_to_wait(self) -> float:
        immediate = self.type in ("local", "address", "ssh")
        return self.timeout or (_SECONDS_TO_CONNECT if immediate else _SECONDS_IN_A_QUEUE)

    @property
    def config(self) -> dict[str, Any]:
        """Dask's settings, under dotted names."""
        return dict(_flattened(self.dask))

    @property
    def file(self) -> str:
        return self._file

    def error(self, key: str, problem: str) -> UsageError:
        return UsageError(f"{self._file}: {key}: {problem}")


def read_settings(given: PathLike) -> Settings:
    from kervox.flow.clusters.options import check_config, check_options

    path = locate(given)
    try:
        content = read_range(path, 0, _LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise UsageError(f"{path}: it is larger than {_LARGEST_FILE:,} bytes")
        settings = Settings.model_validate(YAML(typ="safe", pure=True).load(content) or {})
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        problem = str(error.problem).partition(" with value")[0]
        raise UsageError(f"{path}, line {error.problem_mark.line + 1}: {problem}") from None
    except YAMLError:
        raise UsageError(f"{path}: not YAML; save it as UTF-8 text") from None
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(": ".join(filter(None, [str(path), where, problem]))) from None
    settings._file = str(path)
    if settings.tls is not None:
        for key, file in settings.tls:
            if file is not None:
                found = (Path(str(path)).parent / file.expanduser()).absolute()
                if not found.is_file():
                    raise settings.error(f"tls.{key}", f"there is no file {found}")
                setattr(settings.tls, key, found)
    if settings.adapt is not None:
        if settings.type in ("address", "ssh"):
            raise settings.error("adapt", f"a cluster of type {settings.type} cannot be resized")
        if settings.adapt.minimum > settings.adapt.maximum:
            raise settings.error("adapt.minimum", "it is above the maximum")
    settings.options = check_options(settings)
    check_config(settings)
    return settings


def tidy_keys(given: Mapping[Any, Any]) -> dict[str, Any]:
    """Take `N-Workers` for `n_workers`."""
    tidied = {}
    for key, value in given.items():
        if (name := re.sub("[- ]", "_", str(key).strip().lower())) in tidied:
            raise ValueError(f"{name} is given twice")
        tidied[name] = value
    return tidied


def unknown_key(key: str, known: Iterable[str]) -> str:
    names = sorted(known)
    if nearest := difflib.get_close_matches(key, names, 1, 0.75):
        return f"unknown key {key}; did you mean {nearest[0]}?"
    return f"unknown key {key}; the keys here are {', '.join(names)}"


def _flattened(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
