"""Whole commands, timed as users run them."""

import os
import subprocess
import sys
import time


def time_command(name: str, *settings: str) -> tuple[float, float]:
    """Seconds, start-up included, and peak megabytes."""
    command = [sys.executable, "-m", f"experiments.{name}", *settings]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Error: experiments.{name} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
