"""What cluster.yaml may hold."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic

from kervox.errors import UsageError

TYPES = ("local", "address", "ssh", "slurm")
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
