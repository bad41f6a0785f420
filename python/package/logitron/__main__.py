"""The `logitron` command."""

import signal
import sys

from . import _logitron


def main() -> None:
    # Python's own handler would wait until the command has returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_logitron.run(["logitron", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
