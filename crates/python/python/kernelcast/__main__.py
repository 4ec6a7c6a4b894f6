"""The `kernelcast` command."""

import signal
import sys

from ._native import run


def main() -> None:
    # Python would hold Ctrl-C back until the native code returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(run(["kernelcast", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
