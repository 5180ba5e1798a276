"""What the page sends, and the commands that it stands for."""

from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from keepsight_client import AsyncClient, InvalidRequestError

_MAX_PICTURE_SIDE = 4096


class SignInForm(BaseModel):
    token: str = Field(repr=False)


class PlaybackForm(BaseModel):
    paused: bool


class PictureQuery(BaseModel):
    session: str
    side: Annotated[int, Field(gt=0, le=_MAX_PICTURE_SIDE)]


class CommandForm(BaseModel):
    session: str
    action: Literal["add", "correct", "remove", "pin"]
    target: str
    box: tuple[float, ...] = ()
    frame_id: int | None = Field(default=None, alias="frameId")
    forget: bool = False

    async def send(self, client: AsyncClient) -> None:
        control = client.control(self.session)
        match self.action:
            case "add":
                await control.add(self.target, self.box, at=self.frame_id)
            case "correct":
                await control.correct(self.target, self.box, at=self.frame_id, forget=self.forget)
            case "remove":
                await control.remove(self.target)
            case "pin":
                await control.pin(self.target)


async def read_form[FormT: BaseModel](request: web.Request, form: type[FormT]) -> FormT:
    """Reads a GET's query, or else a body of JSON."""
    try:
        if request.method == "GET":
            return form.model_validate(dict(request.query))
        return form.model_validate_json(await request.read())
    except ValidationError as error:
        # The value is left out, since it may be a token.
        fault = error.errors()[0]
        field = fault["loc"][0] if fault["loc"] else "the request"
        raise InvalidRequestError(f"{field}: {fault['msg']}") from None
