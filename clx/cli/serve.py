"""`clx serve`: answer over HTTP."""

import gc
import logging
import os
import re
from argparse import Namespace
from importlib.util import find_spec

from clx.cli.terminal import add_encoder_options, model_parser
from clx.errors import require
from clx.paths import user_path

_LIBRARIES = ("aiohttp", "prometheus_client")
_SHORTEST_TOKEN = 16


def main(arguments: list[str]) -> None:
    parser = model_parser(
        "serve", "Answer over HTTP, and take up a new model when its file changes.", "model --port 8000"
    )
    add, either = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1, for this machine alone)")
    add("--port", type=int, default=8000, help="0 takes any free one (default: 8000)")
    either("--token-file", metavar="FILE", help="it holds the token that callers must send (default: $CLX_TOKEN)")
    either("--no-token", action="store_true", help="let anyone who can reach the address use the model")
    add("--allow-host", metavar="NAME", action="append", default=[], help="a name by which callers reach the server")
    add_encoder_options(parser)
    add("--threads", metavar="N", type=int, help="for large batches, files and the encoder (default: all cores)")
    options = parser.parse_args(arguments)
    require(0 <= options.port < 1 << 16, f"--port must be from 0 to 65535, not {options.port}.")
    require(
        all(map(find_spec, _LIBRARIES)),
        'clx serve needs more libraries. In a clone of clx, run: pip install -c constraints.txt -e ".[serve]"',
    )
    _serve(options)


def _serve(options: Namespace) -> None:
    from clx.server.app import Service
    from clx.server.http_server import HttpServer
    from clx.server.listening import Address
    from clx.server.process import serve_until_signal
    from clx.server.watcher import Watcher
    from clx.threads import thread_count

    address, token, threads = Address.find(options.host, options.port), _token(options), thread_count(options.threads)
    require(
        address.is_loopback or token or options.no_token,
        f"Other machines can reach {options.host}, so callers need a token. Put one in CLX_TOKEN or --token-file, "
        "or go without by --no-token.",
    )
    access = address.access(options.allow_host, token)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    (log := logging.getLogger("clx.server")).setLevel(logging.INFO)
    watcher = Watcher(options.model, options.encoder, options.encoder_model, options.device)
    router = Service(watcher, access, threads).build_router()
    listener, url = address.listen()
    log.info("Serving model %s at %s", watcher.served.name, url)
    gc.collect()
    gc.freeze()  # A search of the libraries for garbage would hold up every request.
    with listener, watcher.watching():
        serve_until_signal(HttpServer(router.dispatch_request, listener))


def _token(options: Namespace) -> bytes | None:
    """It is no option's value, as other users of the machine can read a command line."""
    if options.token_file:
        token, source = user_path(options.token_file).read_text("utf-8-sig", "replace"), options.token_file
    elif not (token := os.environ.get(source := "CLX_TOKEN", "")):
        return None
    require(not options.no_token, "CLX_TOKEN is set, and --no-token is given. Choose one.")
    require(
        re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},}}", token.strip()),
        f"The token in {source} must be at least {_SHORTEST_TOKEN} characters of ASCII, with no space. "
        "`openssl rand -hex 16` makes one.",
    )
    return token.strip().encode()
