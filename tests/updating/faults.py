"""Faults at a chosen file-system call. As a script, it saves a model and is killed at each call in turn:

python faults.py MODEL FOLDER COPIES

Run number n saves MODEL over a copy of FOLDER, named COPIES/n. Prints the runs' exit codes, up to the first 0.
"""

import errno
import json
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import nextpick


def before_each_call(patch, step):
    """Call `step(name)` before each change to the file system, and again halfway through the writing of a file."""

    def guard(name, call):
        def guarded(*arguments, **options):
            step(name)
            return call(*arguments, **options)

        patch(os, name, guarded)

    def tear(name, write):
        def torn(path, content, **options):
            step("open")
            write(path, content[: len(content) // 2], **options)
            step("write")
            return write(path, content, **options)

        patch(Path, name, torn)

    for name in ("mkdir", "fsync", "replace", "unlink", "rmdir"):
        guard(name, getattr(os, name))
    for name in ("write_bytes", "write_text"):
        tear(name, getattr(Path, name))


class DiskFills:
    """From one call on, all fail that need space."""

    def __init__(self, due):
        self.left = due

    def __call__(self, name):
        if name not in ("unlink", "rmdir"):
            self.left -= 1
            if self.left < 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def killed_save(model, folder, due):
    """The exit code of a process that saves a model, and gets SIGKILL at one call."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    calls = count()
    before_each_call(setattr, lambda _: next(calls) == due and os.kill(os.getpid(), signal.SIGKILL))
    nextpick.load(model).save(folder)
    os._exit(0)


if __name__ == "__main__":
    # Imported once for all forks. Nothing runs yet, because the libraries' threads would not survive a fork.
    import nextpick.api
    import nextpick.data.stored

    model, folder, copies = map(Path, sys.argv[1:])
    codes = []
    while not codes or codes[-1] == -signal.SIGKILL:
        codes.append(killed_save(model, shutil.copytree(folder, copies / str(len(codes))), len(codes)))
    print(json.dumps(codes))
