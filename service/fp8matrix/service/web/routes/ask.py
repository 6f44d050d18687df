"""Questions and pasted errors, for programs and as a page."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from fp8matrix.core.fleet.protocol import API_PREFIX
from fp8matrix.service.matrix.ask import answers
from fp8matrix.service.matrix.ask.records import Answers, Question
from fp8matrix.service.web.dashboard import ask_page
from fp8matrix.service.web.routes.page_reply import render
from fp8matrix.service.web.routes.parameters import Caller, Store
from fp8matrix.service.web.routes.replies import example

router = APIRouter(tags=["questions"])

Asked = Annotated[Question, Query()]


@router.get(f"{API_PREFIX}/ask", responses=example(Answers))
def ask(database: Store, viewer: Caller, question: Asked) -> Answers:
    """Each target's answer in a sentence, or the cells that hold an error, and what works instead."""
    return answers.ask(database, viewer, question)


@router.post(f"{API_PREFIX}/ask", responses=example(Answers))
def ask_at_length(database: Store, viewer: Caller, question: Question) -> Answers:
    """The same, for a traceback that is too long for a URL. It writes nothing."""
    return answers.ask(database, viewer, question)


@router.get(f"{API_PREFIX}/ask/words")
def list_words(database: Store, viewer: Caller) -> list[str]:
    """The names that a question can hold, for completion."""
    return answers.completions(database, viewer)


@router.get("/ask", include_in_schema=False)
def show_answers(request: Request, database: Store, viewer: Caller, question: Asked) -> Response:
    page = ask_page.read(database, viewer, question)
    if page.explorer_url:
        return RedirectResponse(page.explorer_url)
    status = HTTPStatus.UNPROCESSABLE_ENTITY if page.is_refused else HTTPStatus.OK
    return render(request, "ask.html", status, page=page)
