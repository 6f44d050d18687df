"""Puts the web application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from fp8matrix.core.fleet.protocol import API_PREFIX, ErrorReply
from fp8matrix.service.ci import disk
from fp8matrix.service.common.schemas import Health
from fp8matrix.service.db.changes import Changes
from fp8matrix.service.db.database import Database
from fp8matrix.service.queue.dispatch import Dispatcher
from fp8matrix.service.web.routes import (
    api,
    ask,
    ci,
    limits,
    metrics,
    pages,
    problems,
    projects,
    runs,
    workers,
)
from fp8matrix.service.web.routes.parameters import Store


def create_app(database: Database) -> FastAPI:
    app = FastAPIOffline(
        title="fp8matrix",
        summary="Which FP8 ops are reachable on which architecture, and whether their bits are right.",
        version=version("fp8matrix"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": ErrorReply, "description": "Refused"}},
        lifespan=_lifespan,
    )
    app.state.database = database
    app.state.changes = Changes(database)
    app.state.dispatcher = Dispatcher(database, app.state.changes)
    limits.install(app)
    app.get("/healthz", tags=["service"])(health)
    for routes in (api, runs, projects, workers, ci):
        app.include_router(routes.router, prefix=API_PREFIX)
    app.include_router(ask.router)
    pages.install(app)
    metrics.install(app)
    problems.install(app)
    return app


def health(database: Store) -> Health:
    """Answers 200 while the database can be read and written, and this replica's disk has room."""
    database.check()
    disk.check(database)
    return Health()


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        background = [
            group.create_task(work)
            for work in (
                app.state.changes.relay(),
                app.state.dispatcher.offer(),
                app.state.dispatcher.sweep(),
            )
        ]
        yield
        for task in background:
            task.cancel()
