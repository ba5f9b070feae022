"""What a worker holds: the store, and the engine of whichever model the folder has now."""

from __future__ import annotations

import logging
import os
import threading

from nextpick.errors import InputError
from nextpick.folder import current_version
from nextpick.serving.batching import Batcher
from nextpick.serving.engine import Engine
from nextpick.serving.importing import import_users
from nextpick.serving.store import Store

LOOK_EVERY = 0.25  # seconds between looks at the model folder
LONGEST_WAIT = 5.0  # before a model that failed to load is tried again: it may have been half copied

logger = logging.getLogger("uvicorn.error")


class Service:
    def __init__(self, folder: str | os.PathLike[str], store: Store) -> None:
        self.folder, self.store = folder, store
        self.stopping = threading.Event()
        self.add = Batcher(store.add, waits=True)  # one commit for all the posts that are waiting
        self.engine = self._load()
        self.problem: str | None = None  # why the folder's model is not the one in use

    def follow_folder(self) -> None:
        """Move to each new model, until `stopping` is set. Requests go on meanwhile, so this needs a thread."""
        derived, wait = None, LOOK_EVERY
        while not self.stopping.wait(wait):
            try:
                if current_version(self.folder) != self.engine.version:
                    self.engine = self._load()
                    logger.info("Now serving the model %s.", self.engine.version)
                self.problem, wait = None, LOOK_EVERY
                if derived != self.engine.version and self._derive_all():
                    derived = self.engine.version
            except Exception as error:  # whatever is wrong with a new model, the old one goes on
                problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
                if problem != self.problem:
                    logger.warning("Still serving the model %s. %s", self.engine.version, problem)
                self.problem, wait = problem, min(1.5 * wait, LONGEST_WAIT)

    def _load(self) -> Engine:
        engine = Engine(self.folder, self.store)
        for _ in import_users(self.store, engine.version, engine.model.log):
            if self.stopping.is_set():
                break
        return engine

    def _derive_all(self) -> bool:
        """False if that was cut short, because the service is stopping or yet another model has arrived."""
        steps, version = self.engine.derive_all(), self.engine.version
        return all(not self.stopping.is_set() and current_version(self.folder) == version for _ in steps)
