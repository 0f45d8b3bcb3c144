import re


class Error(Exception):
    """Any failure of the engine."""


class BadOption(Error, ValueError):
    """An option is unknown, or its value is wrong."""


class BadModel(Error):
    """A model is missing, damaged or of an unknown kind."""


class BadAudio(Error):
    """A recording is missing, damaged or in an unsupported encoding."""


class Unsupported(Error):
    """This model cannot do that."""


class OutOfMemory(Error, MemoryError):
    """The model stays usable."""


def error_of(status: int, message: bytes) -> Error:
    """For a ds_status other than DS_OK."""
    kind = {2: BadOption, 3: BadModel, 4: BadAudio, 5: Unsupported, 7: OutOfMemory}.get(status, Error)
    text = message.decode(errors="replace")
    if kind is BadOption:  # the library spells options as the programs do
        text = re.sub(r"(?<!\S)--([a-z][a-z0-9-]*)", lambda option: option[1].replace("-", "_"), text)
    return kind(text)
