import asyncio
from typing import Annotated

from typer import Option

from paperscope.cli import options
from paperscope.data.dataset import DataSettings
from paperscope.errors import require_extra
from paperscope.index.settings import IndexSettings
from paperscope.terminal import warn


@options.with_flags()
def serve(
    data_flags: DataSettings,
    index_flags: IndexSettings,
    http: Annotated[bool, Option("--http", help="Serve HTTP on loopback, in place of stdio.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="For HTTP. 8765 by default; 0 takes a free one.")] = None,
    no_images: Annotated[bool, Option("--no-images", help="Leave out the tool that shows images.")] = False,
) -> None:
    """Offer the agents' tools to any MCP client. No gold is served."""
    require_extra("mcp", "mcp", "Serving")
    from paperscope.fetch.supply import open_library
    from paperscope.index.build import open_index
    from paperscope.tools.server import make_server, serve_http, serve_stdio

    library = open_library(data_flags.open())
    index = open_index(library, index_flags)
    if library.missing:
        warn(f"The corpus lacks {len(library.missing)} of {len(library.papers)} papers. `paperscope index` lists them.")
    server = make_server(library, index, images=not no_images)
    asyncio.run(serve_http(server, 8765 if port is None else port) if http or port is not None else serve_stdio(server))
