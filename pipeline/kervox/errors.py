"""The exceptions that Kervox raises."""


class KervoxError(Exception):
    """The root of Kervox's exceptions."""


class UsageError(KervoxError, ValueError):
    """A wrong call: a bad setting, array or path. The command line exits with status 2."""


class RecordingError(KervoxError):
    """One recording cannot be processed. The message is the cause; a run adds the name."""


class ClusterError(KervoxError):
    """The cluster cannot be started or used, or was lost. Finished work is kept."""


def missing_extra(extra: str) -> str:
    return f"it needs an extra: run pip install '.[{extra}]' in Kervox's folder"
