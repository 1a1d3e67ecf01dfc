"""Every failure, in the shape that OpenAI's clients read."""

import logging
from collections.abc import Mapping

from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from vevo2.errors import CancelledError, CheckpointError, GenerationError, InputError, Vevo2Error
from vevo2.voices.library import NameTakenError, NoSuchVoiceError

RETRY_SECONDS = 2
_STATUSES = (
    (NoSuchVoiceError, 404),
    (NameTakenError, 409),
    (InputError, 400),
    (GenerationError, 422),
    ((CancelledError, ClientDisconnect), 499),  # nobody is left to read it
)
_TYPES = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}

log = logging.getLogger("vevo2")


class Refusal(HTTPException):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.field, self.code = field, code

    def content(self) -> dict[str, object]:
        kind = _TYPES.get(self.status_code, "invalid_request_error")
        # A message may quote half a surrogate pair from the request, which UTF-8 cannot hold.
        message, field = (
            t and t.encode(errors="replace").decode() for t in (self.detail, self.field)
        )
        return {"error": {"message": message, "type": kind, "param": field, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.content(), self.status_code, self.headers)


def busy(message: str) -> Refusal:
    headers = {"Retry-After": str(RETRY_SECONDS)}
    return Refusal(429, f"{message}: try again shortly", None, "rate_limit_exceeded", headers)


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, headers=error.headers)
    for kinds, status in _STATUSES:
        if isinstance(error, kinds):
            return Refusal(status, str(error), getattr(error, "field", None))
    if isinstance(error, Vevo2Error):
        log.error("A request failed: %s", error)
        if isinstance(error, CheckpointError):  # its message names the server's files
            return Refusal(500, "the server's model cannot do this: its log has the cause")
        return Refusal(500, str(error))
    log.error("A request failed.", exc_info=error)
    return Refusal(500, "the server failed: its log has the cause")
