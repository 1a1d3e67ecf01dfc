"""`vevo2 serve`."""

from typing import Annotated

from typer import Option

from vevo2.cli.console import progress_bars, require_extra, say
from vevo2.cli.flags import ModelFlags


def serve(
    *,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="VEVO2_API_KEY", help="What clients must send.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name that clients reach the server by. May be repeated."),
    ] = None,
    queue: Annotated[int, Option(min=0, help="Requests that may wait their turn.")] = 32,
    audio_minutes: Annotated[
        int, Option(min=1, help="Of uploads, for all requests together; each takes 6 MB.")
    ] = 150,
    loading: ModelFlags,
) -> None:
    """Serve OpenAI's speech API, the other tasks and a page."""
    require_extra("server", "fastapi", "uvicorn", "python_multipart")
    from vevo2.runtime.heap import share_one_heap
    from vevo2.server import listening
    from vevo2.server.access import Access
    from vevo2.server.app import make_app

    share_one_heap()
    access = Access(host, allow_host or (), api_key)
    with listening.listen(host, port) as listener:
        model = loading.load()
        # Downloads and loads the stages now, so that a broken model stops the start.
        with progress_bars() as progress:
            model.synthesize("Hello.", seed=0, max_new_tokens=5, steps=1, progress=progress)
        server = listening.make_server(make_app(model, access, queue, audio_minutes))
        say(f"Listening on {listening.url_of(listener)}")
        server.run([listener])
