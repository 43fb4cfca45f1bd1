"""No caller keeps the others out. Events order these tests, and no clock does."""

import asyncio
import json
from threading import Event
from types import SimpleNamespace

import pytest
from starlette.responses import Response

from fairseq_cmpt.formats.endings import open_document
from fairseq_cmpt.server import gate
from fairseq_cmpt.server.api import create_app
from fairseq_cmpt.server.service import Service
from fairseq_cmpt.text.results import Handling
from fairseq_cmpt.translation.search import SearchOptions
from scripted import result_of, scripted

LONG = "Delete the file. " * 500


def service_of(translator):
    return Service(translator, translator.card.targets, SearchOptions(), Handling())


async def translated(service, text, is_abandoned=lambda: asyncio.sleep(0, False)):
    (((best,),),) = await service.translate([open_document(text.encode(), "a.txt", "zh")], ["en"], "zh", is_abandoned)
    return best.text


@pytest.mark.parametrize(("line", "most_before"), [(LONG, 32), (LONG.replace(".", ""), 6)])
def test_a_short_line_is_translated_between_the_batches_of_a_long_one(line, most_before):
    has_begun, is_queued = Event(), Event()

    def answer(source):
        has_begun.set()
        is_queued.wait()
        return "打开" if source == "open" else "删除文件。"

    async def ask():
        long = asyncio.create_task(translated(service, line))
        await asyncio.to_thread(has_begun.wait)
        short = asyncio.create_task(translated(service, "open"))
        for _ in range(10):  # turns of the event loop, in which it reaches the queue
            await asyncio.sleep(0)
        is_queued.set()
        return await long, await short

    service = service_of(translator := scripted(answer))
    long, short = asyncio.run(ask())
    assert translator.engine.seen.index("open") <= most_before
    assert (long, short) == (result_of(translator, line, source="en").text, "打开")


def test_a_long_line_ends_with_its_caller():
    has_left = Event()

    async def is_abandoned():
        asyncio.get_running_loop().call_soon(has_left.set)
        return True

    translator = scripted(lambda _: has_left.wait() and "删除文件。")
    with pytest.raises(ConnectionAbortedError):
        asyncio.run(translated(service_of(translator), LONG, is_abandoned))
    assert len(translator.engine.seen) <= 32


async def post(app, path, body, is_whole=True):
    """Starts a request, and returns once the app has read `body`."""
    chunks, sent = asyncio.Queue(), []

    async def receive():
        message = await chunks.get()
        chunks.task_done()
        return message

    async def send(message):
        sent.append(message)

    async def answer():
        await app({"type": "http", "method": "POST", "path": path, "headers": [], "query_string": b""}, receive, send)
        return sent[0]["status"], sent[1]["body"]

    def add(body, is_whole=True):
        chunks.put_nowait({"type": "http.request", "body": body, "more_body": not is_whole})

    add(body, is_whole)
    request = SimpleNamespace(answer=asyncio.create_task(answer()), add=add)
    await chunks.join()
    return request


def test_stalled_uploads_give_way_to_a_caller_with_the_key(monkeypatch):
    monkeypatch.setattr(gate, "ARRIVING_MEGABYTES", 2)
    app = create_app(service_of(scripted(lambda _: "打开")), "key", is_private=False)
    body = json.dumps({"q": "open", "source": "en", "target": "zh", "api_key": "key"}).encode()

    async def ask():
        stalled = [await post(app, "/translate", bytes(10_000), is_whole=False) for _ in range(200)]
        status, answer = await (await post(app, "/translate", body)).answer
        assert (status, json.loads(answer)) == (200, {"translatedText": "打开"})
        for request in stalled:
            request.add(b"")
        assert [(await request.answer)[0] for request in stalled[:2]] == [429, 400]

    asyncio.run(ask())


def test_a_full_queue_refuses_and_recovers():
    async def ask():
        is_done, entered = asyncio.Event(), asyncio.Semaphore(0)

        async def busy(scope, receive, send):
            entered.release()
            await is_done.wait()
            await Response()(scope, receive, send)

        app, waiting = gate.Gate(busy, is_private=False), []
        for _ in range(gate.FILES.at_once):
            waiting.append(await post(app, "/translate_file", b""))
            await entered.acquire()
        assert (await (await post(app, "/translate_file", b"")).answer)[0] == 429
        is_done.set()
        assert {(await request.answer)[0] for request in waiting} == {200}
        assert (await (await post(app, "/translate_file", b"")).answer)[0] == 200

    asyncio.run(ask())


def test_a_caller_is_told_of_an_untrained_direction_without_asking():
    translator = scripted(lambda _: "open", sources=("bo", "zh"), directions=(("en", "bo"), ("zh", "en")))
    app = create_app(service_of(translator), None, is_private=False)

    async def doubts(text):
        request = await post(app, "/translate", json.dumps({"q": text, "source": "auto", "target": "en"}).encode())
        return [doubt["kind"] for doubt in json.loads((await request.answer)[1]).get("doubts", ())]

    assert (asyncio.run(doubts("ཡིག་ཆ")), asyncio.run(doubts("文件"))) == (["untrained_direction"], [])
