"""Puts the web application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from fp8matrix.core.protocol import API_PREFIX, ErrorReply
from fp8matrix.service.dispatch import Dispatcher
from fp8matrix.service.routes import api, pages, problems, workers
from fp8matrix.service.routes.parameters import Store
from fp8matrix.service.schemas import Health
from fp8matrix.service.store.database import Database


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
    app.state.dispatcher = Dispatcher(database)
    app.get("/healthz", tags=["service"])(health)
    app.include_router(api.router, prefix=API_PREFIX)
    app.include_router(workers.router, prefix=API_PREFIX)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    problems.install(app)
    return app


def health(database: Store) -> Health:
    """Answers 200 while the database does."""
    database.check()
    return Health()


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    sweeping = asyncio.create_task(app.state.dispatcher.sweep())
    yield
    await app.state.dispatcher.close()
    await sweeping
