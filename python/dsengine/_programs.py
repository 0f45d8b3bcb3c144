"""The native files that lie in this package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PREFIX = Path(__file__).absolute().parent


def provide_certificates() -> None:
    """The wheel's libcurl knows only Debian's place for root certificates, which other systems lack."""
    if Path("/etc/ssl/certs/ca-certificates.crt").exists():
        return
    import ssl

    import certifi

    os.environ.setdefault("DSENGINE_CA_BUNDLE", ssl.get_default_verify_paths().cafile or certifi.where())


def main() -> NoReturn:
    """Become the program that this script is named after."""
    program = PREFIX / "bin" / Path(sys.argv[0]).name
    provide_certificates()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
