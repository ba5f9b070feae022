"""Other recommenders, each run by a script here in an environment of its own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE.parent / ".envs"
# A peer runs at its best: glibc keeps freed memory, instead of faulting it in again at every step.
KEEP_FREED_MEMORY = dict.fromkeys(["MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"], str(4 << 30))


def run_peer(peer: str, model: str, *arguments: object, folder: Path) -> dict:
    """Run PEER_MODEL.py in a scratch folder, and return the JSON that it prints last."""
    command = [_python(peer), HERE / f"{peer}_{model}.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | KEEP_FREED_MEMORY, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _python(peer: str) -> Path:
    home = ENVIRONMENTS / peer
    if not home.exists():
        venv.create(home, with_pip=True)
    # Quick when all is there, and it completes an install that was cut short.
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", HERE / f"{peer}.txt"]
    subprocess.run([home / "bin/python", *install], stdout=sys.stderr, check=True)
    return home / "bin/python"
