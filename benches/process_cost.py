"""Runs a command, and prints its wall time and its processor time in seconds, and its peak resident memory in MB.

Linux starts a child's peak at its parent's size. So the parent must be this small process, not a benchmark
that holds tables. Figures under about 10 MB are this process's own.
"""

import os
import sys
import time


def main() -> int:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
