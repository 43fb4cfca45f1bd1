import logging
import os
import socket
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import add_model, add_terms, below
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.translation.search import SearchOptions
from fairseq_cmpt.translation.translator import Translator
from fairseq_cmpt.translation.user_pairs import handling_with

logger = logging.getLogger(__name__)

_KEY_VARIABLE = "CMPT_API_KEY"


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="0.0.0.0 serves other computers too (%(default)s)")
    add("--port", type=below(2**16), default=5000, metavar="N", help="0 takes any that is free (%(default)s)")
    add("--api-key", metavar="KEY", help=f"a key that callers must send; ${_KEY_VARIABLE} hides it from ps (none)")
    add("--to", metavar="LANG", help="write only this language (all that the model can)")
    add_terms(parser)
    add("--corrections", type=Path, metavar="FILE", help="a .csv to which users may add corrections (none are kept)")
    add("--review-below", type=float, metavar="CHRF", help="mark lines with a lower estimate (the model's own level)")
    add("--beam", type=int, default=SearchOptions.beam, metavar="N", help="the beam size (%(default)s)")


def run(args: Namespace) -> None:
    import uvicorn

    from fairseq_cmpt.server.api import create_app
    from fairseq_cmpt.server.corrections import CorrectionsFile
    from fairseq_cmpt.server.gate import is_loopback
    from fairseq_cmpt.server.service import Service

    options = SearchOptions(beam=args.beam).checked()
    api_key = os.environ.get(_KEY_VARIABLE) if args.api_key is None else args.api_key
    if api_key == "":
        raise UserError(f"the API key is empty; give one, or leave out both --api-key and {_KEY_VARIABLE}")
    corrections = args.corrections and CorrectionsFile(args.corrections)
    with _listening(args.host, args.port) as listener:
        host, port = listener.getsockname()[:2]
        translator = load(args.model, args.device).translator
        targets = _targets(args, translator)
        handling = handling_with(
            translator, targets[0], glossary=args.glossary, memory=args.memory, review_below=args.review_below
        )
        service = Service(translator, targets, options, handling)
        app = create_app(service, api_key, is_private=is_loopback(host) and not api_key, corrections=corrections)
        if not (is_loopback(host) or api_key):
            logger.warning("anyone who can reach this computer can use the model; --api-key keeps others out")
        # A URL may hold the user's text, so uvicorn logs no requests.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="critical",
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        logger.info("serving %s at http://%s:%d (Ctrl-C ends it)", args.model, shown, port)
        with suppress(KeyboardInterrupt):  # the usual way for a server to end
            uvicorn.Server(config).run([listener])


def _targets(args: Namespace, translator: Translator) -> tuple[str, ...]:
    if args.to:
        return (translator.target_language(args.to),)
    targets = translator.card.targets or translator.tokenizer.languages
    if not targets or (len(targets) > 1 and (args.glossary or args.memory)):
        reason = "a glossary or a memory is for one language" if targets else "this model names no language"
        raise UserError(f"{reason}; name the one to write with --to")
    return targets


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UserError(f"cannot listen on {host}, port {port}: {cause}; choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # avoids a 40 ms wait for an ACK in each answer
    return listener
