"""CPU time and memory of a family of processes, and how busy the rest of the machine was."""

import os
import time
from contextlib import suppress

import psutil

QUIET = 0.1
"""The share of the machine that other programs may use during a measurement that counts."""


def family(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """Of the process and all below it, living or ended."""
    total = 0.0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def memory_mb(pid: int) -> float:
    """Proportional set size, so that pages which workers share count once."""
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


class OtherLoad:
    """From its creation on, the share of the machine's CPU time that went to programs other than this benchmark."""

    def __init__(self) -> None:
        self._start, self._others = time.monotonic(), self._others_so_far()

    def share(self) -> float:
        return max(0.0, (self._others_so_far() - self._others) / (time.monotonic() - self._start) / os.cpu_count())

    @staticmethod
    def _others_so_far() -> float:
        machine = psutil.cpu_times()
        return machine.user + machine.nice + machine.system - cpu_seconds(os.getpid())
