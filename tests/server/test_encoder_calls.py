import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from common import scraped

import clx
from clx.encoder.network import Network
from clx.server import predictor
from clx.server.batching import Batcher

FOREIGN = [f"Сегодня погода {letter}" for letter in "абвгдежз"]


@pytest.mark.parametrize("use", ["unsure", "never", "always"])
def test_the_answers_are_the_models(serve, encoder_model_directory, sample, use):
    server, texts = (
        serve(encoder_model_directory),
        [row["text"] for row in sample.test[::4] + sample.tickets[:5]] + FOREIGN + ["", "1"],
    )
    expected = clx.load(encoder_model_directory).classify(texts, encoder=use)
    for rows in (server.predict(texts, encoder=use), [server.predict([text], encoder=use)[0] for text in texts]):
        assert [row["predicted"] for row in rows] == expected.labels
        assert [row["answered_by"] for row in rows] == expected.answered_by
        assert [row["confidence"] for row in rows] == pytest.approx(expected.confidences, abs=1e-3)
    assert scraped(server)["clx_encoded_texts_total"] == {(): 2 * expected.answered_by.count("encoder")}


def test_a_language_without_a_table_needs_the_encoder(serve, encoder_model_directory):
    server = serve(encoder_model_directory)
    assert [row["language"] for row in server.predict(FOREIGN[:3], language=["ru", "bg", "ru"])] == ["ru", "bg", "ru"]
    assert server.predict(FOREIGN[:1], language="ru")[0]["answered_by"] == "encoder"
    assert server.post("/predict", json={"texts": FOREIGN, "language": "ru", "encoder": "never"}).status_code == 400


@pytest.mark.parametrize("use", ["unsure", "never"])
def test_a_language_without_a_table_is_drift_only_without_the_encoder(serve, encoder_model_directory, sample, use):
    server = serve(encoder_model_directory, use=use)
    russian_texts = [
        f"Сегодня {chr(0x430 + index % 30)}{chr(0x430 + index // 30)} хорошая погода" for index in range(150)
    ]
    server.predict([row["text"] for row in sample.tickets[:60]] + russian_texts)
    assert scraped(server)["clx_drift_raised"]["languages",] == (use == "never")


def test_a_server_without_the_encoder_does_not_pretend(serve, encoder_model_directory):
    server = serve(encoder_model_directory, use="never")
    assert server.predict(FOREIGN[:1])[0]["predicted"] is None
    assert "--encoder never" in server.post("/predict", json={"texts": FOREIGN, "encoder": "unsure"}).text


def test_calls_for_the_encoder_are_batched_and_hold_up_no_other(serve, encoder_model_directory, monkeypatch):
    monkeypatch.setattr(predictor, "MOST_ENCODED", len(FOREIGN))
    server, entered, free, waiting, sizes = (
        serve(encoder_model_directory),
        threading.Event(),
        threading.Event(),
        threading.Semaphore(0),
        [],
    )
    encode, submit = Network.encode, Batcher.submit

    def held(network, texts, threads):
        sizes.append(len(texts))
        entered.set()
        assert free.wait(60)
        return encode(network, texts, threads)

    def counted(batcher, *arguments):
        if batcher._work.func is predictor._by_encoder:
            waiting.release()
        return submit(batcher, *arguments)

    monkeypatch.setattr(Network, "encode", held)
    monkeypatch.setattr(Batcher, "submit", counted)
    with ThreadPoolExecutor(len(FOREIGN)) as pool:
        calls = [pool.submit(server.predict, FOREIGN[:1])]
        assert entered.wait(60)
        calls += [pool.submit(server.predict, [text]) for text in FOREIGN[1:]]
        assert all(waiting.acquire(timeout=60) for _ in FOREIGN)
        assert server.predict(["Die Rechnung"], encoder="never")[0]["answered_by"] == "table"
        assert server.predict(["12"])[0]["answered_by"] != "encoder"
        assert server.post("/predict", json={"texts": FOREIGN[:1]}).status_code == 429
        free.set()
        assert [call.result()[0]["answered_by"] for call in calls] == ["encoder"] * len(FOREIGN)
    assert sizes == [1, len(FOREIGN) - 1]


def test_a_batch_is_of_one_kind_and_size_and_only_its_faulty_call_fails():
    batches = []

    def invert(kind, numbers):
        batches.append((kind, *numbers))
        return [1 / number for number in numbers]

    async def submit(calls):
        batcher = Batcher(invert, 3, None, inline=1)
        return await asyncio.gather(*(batcher.submit(*call, 1) for call in calls), return_exceptions=True)

    *results, failure = asyncio.run(submit([("a", 1), ("b", 2), ("a", 4), ("a", 5), ("a", 8), ("b", 0)]))
    assert (results, type(failure)) == ([1, 0.5, 0.25, 0.2, 0.125], ZeroDivisionError)
    assert batches == [("a", 1, 4, 5), ("b", 2, 0), ("b", 2), ("b", 0), ("a", 8)]


def test_cancelled_call_is_not_computed():
    batches = []

    def record_batch(_, numbers):
        batches.append(numbers)
        return numbers

    async def submit_and_cancel():
        batcher = Batcher(record_batch, 3, None, inline=3)
        futures = [batcher.submit(*call, 1) for call in [("a", 1), ("b", 2), ("b", 3)]]
        futures[0].cancel()
        futures[1].cancel()
        return await futures[2]

    assert (asyncio.run(submit_and_cancel()), batches) == (3, [(3,)])
