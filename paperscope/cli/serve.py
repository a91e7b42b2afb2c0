import asyncio
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.errors import PaperScopeError
from paperscope.index.settings import DEFAULT_ENCODER, DEFAULT_IMAGE_ENCODER, IndexSettings
from paperscope.terminal import warn


def serve(
    http: Annotated[bool, Option("--http", help="Serve HTTP on loopback, in place of stdio.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="For HTTP. 8765 by default; 0 takes a free one.")] = None,
    no_images: Annotated[bool, Option("--no-images", help="Leave out the tool that shows images.")] = False,
    data: options.Data = None,
    corpus: options.CorpusName = "corpus_1",
    revision: options.Revision = None,
    encoder: options.Encoder = DEFAULT_ENCODER,
    image_encoder: options.ImageEncoder = DEFAULT_IMAGE_ENCODER,
    scheduler: options.Scheduler = None,
) -> None:
    """Offer the agents' tools to any MCP client. No gold is served."""
    if not find_spec("mcp"):
        raise PaperScopeError("Serving needs the mcp extra. In PaperScope's folder, run: pip install '.[mcp]'")
    from paperscope.data.dataset import open_dataset
    from paperscope.fetch.supply import open_library
    from paperscope.index.build import open_index
    from paperscope.tools.server import make_server, serve_http, serve_stdio

    library = open_library(open_dataset(data, corpus, revision))
    index = open_index(library, IndexSettings(encoder=encoder, image_encoder=image_encoder, scheduler=scheduler))
    if library.missing:
        warn(f"The corpus lacks {len(library.missing)} of {len(library.papers)} papers. `paperscope index` lists them.")
    server = make_server(library, index, images=not no_images)
    asyncio.run(serve_http(server, 8765 if port is None else port) if http or port is not None else serve_stdio(server))
