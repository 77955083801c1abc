"""Reading and checking cluster.yaml. No message repeats a value that could be a password."""

from pathlib import Path

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from kervox.errors import UsageError
from kervox.flow.clusters.options import check_config, check_options
from kervox.flow.clusters.settings import Settings
from kervox.storage.locations import PathLike, locate, read_range

_LARGEST_FILE = 2**20


def read_settings(given: PathLike) -> Settings:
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
