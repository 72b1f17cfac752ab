"""The commands are the oracle: the server must say what they say."""

import io
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jsonschema
import openpyxl
import pytest
from common import scraped, workbook
from fixed_scope import IN_SCOPE, OUT_OF_SCOPE, save_with_fixed_scope

from clx.data.settings import SAMPLE
from clx.model.storage import save

GERMAN = "Die Rechnung wurde doppelt abgebucht"
ODD = ["", "猫", "<p>Mi paquete <b>no</b> ha llegado</p>", f"{GERMAN}. The parcel never arrived at my house.", "😀"]


def by_command(command, write, folder, rows, *options):
    result = command("predict", folder, write("in.jsonl", "\n".join(map(json.dumps, rows))), *options)
    answers = map(json.loads, result.out.splitlines())
    return [{key: row[key] for key in row if key not in ("text", "input_language")} for row in answers]


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ({}, []),
        ({"language": "de-AT"}, ["--language=de"]),
        ({"min_confidence": 0.8, "top_k": 2}, ["--min-confidence=0.8", "--top-k=2"]),
        ({"top_k": 20, "encoder": "never"}, ["--top-k=20"]),
    ],
)
def test_predict_gives_the_commands_columns(
    serve, command, write, model, sample, tmp_path, multilabel, options, arguments
):
    save(replace(model, multilabel=multilabel), tmp_path)
    server, texts = serve(tmp_path), [row["text"] for row in sample.test] + ODD
    expected = by_command(command, write, tmp_path, [{"text": text} for text in texts], *arguments)
    assert len({str(row["predicted"]) for row in expected}) >= 5
    assert server.predict(texts, **options) == expected
    assert [server.predict([text], **options)[0] for text in texts] == expected
    assert server.predict(texts * 10, **options) == expected * 10  # a large request


def test_each_text_may_have_a_language_like_a_row(server, command, write, sample_folder):
    languages = ["de", "German", None, "fr", "es", "?"]
    rows = [{"text": GERMAN, "language": language} for language in languages]
    assert server.predict([GERMAN] * 6, language=languages) == by_command(command, write, sample_folder, rows)


def test_calls_at_the_same_time_get_their_own_answers(server, sample):
    texts = [row["text"] for row in sample.test]
    options = [{}, {"language": "es"}, {"top_k": 1}]
    calls = [(texts[at % 70 : at % 70 + at % 4], options[at % 3]) for at in range(300)]
    alone = [server.predict(texts, **options) for texts, options in calls]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda call: server.predict(call[0], **call[1]), calls)) == alone


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"texts": [GERMAN, None]}).encode("utf-8-sig"),
        json.dumps({"texts": [GERMAN, None]}).encode("utf-16"),
        json.dumps({"texts": [GERMAN + " \ud83d", ""], "language": "", "top_k": None, "min_confidence": None}).encode(),
    ],
    ids=["mark", "utf-16", "half an emoji"],
)
def test_json_as_clients_write_it(server, body):
    answers = server.post("/predict", content=body).json()["predictions"]
    assert [row["predicted"] for row in answers] == ["billing", None]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not JSON"),
        (b'{"texts": ["\xff"]}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"text": "a"}', "unknown field `text`"),
        (b'{"texts": "a"}', "Expected `array`"),
        (b'{"texts": ["a", 1]}', "$.texts[1]"),
        (b'{"texts": [], "\\ud800": 1}', "openapi"),
        (b'{"texts": ["a"], "language": "fr"}', "It has en, de, es"),
        (b'{"texts": ["a"], "language": "\\ud800"}', "language"),
        (b'{"texts": ["a"], "language": ["de", "de"]}', "1 texts but 2 languages"),
        (b'{"texts": ["a"], "min_confidence": NaN}', "min_confidence"),
        (b'{"texts": ["a"], "min_confidence": 80}', "<= 1"),
        (b'{"texts": ["a"], "encoder": "always"}', "no encoder"),
        (json.dumps({"texts": [""] * 1001}).encode(), "<= 1000"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_why(server, body, words):
    response = server.post("/predict", content=body)
    assert (response.status_code, words in response.json()["error"]) == (400, True), response.text


def test_options_in_the_url_are_not_ignored(server):
    assert "JSON body" in server.post("/predict?min_confidence=1", json={"texts": [GERMAN]}).json()["error"]


def test_explain_gives_the_commands_json(server, command, sample_folder):
    for request, options in (({}, []), ({"label": "account", "language": "es"}, ["--label=account", "--language=es"])):
        expected = json.loads(command("explain", sample_folder, ODD[3], "--json", *options).out)
        assert server.post("/explain", json={"text": ODD[3], **request}).json() == {"explanations": [expected]}
    assert "not like en, de, es" in server.post("/explain", json={"text": "猫"}).json()["error"]


@pytest.mark.parametrize(
    ("name", "content", "result", "query"),
    [
        ("in.csv", (SAMPLE / "test.csv").read_bytes(), "in-sorted.csv", {"top_k": 1}),
        ("IN.CSV", "id;Größe;b\r\n=1+1;Rechnung;für\r\n".encode("cp1252"), "IN-sorted.csv",
         {"text": ["Größe", "b"], "encoding": "cp1252"}),
        ("in.txt", f"{GERMAN}\n\nhola".encode(), "in-sorted.csv", {"language": "de"}),
        ("in.eml", f"Subject: Frage\r\nFrom: a@example.com\r\n\r\n{GERMAN}".encode(), "in-sorted.csv", {}),
        ("in.jsonl", json.dumps({"text": GERMAN}).encode(), "in-sorted.jsonl", {"min_confidence": 0.999}),
    ],
    ids=["csv", "windows", "lines", "mail", "jsonl"],
)  # fmt: skip
def test_a_file_comes_back_as_from_the_command(server, command, write, temporary, name, content, result, query):
    listed = {key.replace("_", "-"): value if isinstance(value, list) else [value] for key, value in query.items()}
    options = [f"--{key}={value}" for key, values in listed.items() for value in values]
    said = command("predict", server.file, (file := write(name, content)).name, "-o", result, *options).err
    response = server.post("/sort", params={"name": name, **query}, content=content)
    assert response.content == file.with_name(result).read_bytes()
    assert response.headers["content-disposition"].endswith(result)
    assert sorted(json.loads(response.headers["clx-notes"])) == sorted(
        said.replace(f" Saved in {result}.", "").splitlines()
    )
    assert not list(temporary.iterdir())


def test_a_files_name_is_only_text(server, temporary):
    name = '../..\\"a\r\nSet-Cookie: ب.xlsx'
    response = server.post("/sort", params={"name": name}, content=workbook([["text"], [GERMAN]]))
    assert response.headers["content-disposition"].endswith("''%22a%0D%0ASet-Cookie%3A%20%D8%A8-sorted.xlsx")
    assert openpyxl.load_workbook(io.BytesIO(response.content)).active["B2"].value == "billing"
    refusal = server.post("/sort?name=mine.csv", content=b"a,b\n1,2\n").json()["error"]
    assert refusal.startswith("mine.csv")
    assert refusal.endswith("with the option `text`.")
    assert str(temporary) not in refusal
    assert "with the option `encoding`." in server.post("/sort?name=a.csv", content=b"text\nf\xfcr").json()["error"]
    assert "must end in" in server.post("/sort?name=a.zip", content=b"").json()["error"]
    assert not list(temporary.iterdir())


def test_the_metrics_count_what_was_answered(server, sample):
    texts = [row["text"] for row in sample.test] + ODD
    rows = server.predict(texts * 7) + server.predict(texts, min_confidence=0.9)
    server.post("/predict", content=b"")
    server.get("/secret-name")
    metrics = scraped(server)
    labels = Counter(row["predicted"] for row in rows)
    assert metrics["clx_unlabelled_texts_total"] == {(): labels.pop(None)}
    assert metrics["clx_labels_total"] == {(label,): count for label, count in labels.items()}
    assert metrics["clx_texts_total"] == Counter((row["language"] or "unknown",) for row in rows)
    assert metrics["clx_confidence_sum"][()] == pytest.approx(sum(row["confidence"] or 0 for row in rows))
    assert metrics["clx_requests_total"] == {("/predict", "200"): 2, ("/predict", "400"): 1, ("other", "404"): 1}
    assert metrics["clx_request_duration_seconds_bucket"]["+Inf", "/predict"] == 3


def test_abstain_reasons_are_in_responses_metrics_and_schema(serve, model, tmp_path):
    server = serve(save_with_fixed_scope(model, tmp_path / "scoped"))
    expected_counts = {
        (reason,): 0 for reason in ("out_of_scope", "unknown_language", "no_known_words", "low_confidence")
    }
    assert scraped(server)["clx_abstentions_total"] == expected_counts
    rows = server.predict([IN_SCOPE, OUT_OF_SCOPE, "猫", ""]) + server.predict(["Can you help me"], min_confidence=1)
    assert [(row["abstain_reason"],) for row in rows] == [(None,), *expected_counts]
    assert scraped(server)["clx_abstentions_total"] == dict.fromkeys(expected_counts, 1)
    assert server.post("/sort?name=in.txt", content=OUT_OF_SCOPE).text.rstrip().endswith(",,,en,out_of_scope")

    response = server.post("/explain", json={"text": OUT_OF_SCOPE})
    assert (response.status_code, response.json()["abstain_reason"]) == (400, "out_of_scope")
    assert [segment["text"] for segment in response.json()["segments"]] == [OUT_OF_SCOPE]
    components = server.get("/openapi.json").json()["components"]
    for name, value in {"PredictReply": {"predictions": rows}, "ExplainErrorResponse": response.json()}.items():
        jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", "components": components})


def test_the_metrics_show_drift_in_the_latest_texts(server, sample):
    assert "clx_drift" not in scraped(server)
    server.predict(usual := [row["text"] for row in sample.test])
    assert scraped(server)["clx_drift"] == {(): 0}
    server.predict([f"Сегодня {chr(0x430 + at % 30)}{chr(0x430 + at // 30)} хорошая погода" for at in range(900)])
    assert scraped(server)["clx_drift"] == {(): 1}
    assert scraped(server)["clx_drift_raised"]["languages",] == 1
    server.predict((usual * 13)[:1000], language=["en"] * 1000)  # A text's own language is overruled.
    assert scraped(server)["clx_drift"] == {(): 0}
    server.predict((usual * 13)[:1000], language="en")
    assert scraped(server)["clx_drift_raised"]["languages",] == 1


def test_the_openapi_document_describes_real_requests_and_answers(server):
    document = server.get("/openapi.json").json()

    def check(value, described):
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    calls = {"/predict": {"texts": [GERMAN, ""], "top_k": 1}, "/explain": {"text": GERMAN}}
    for path, request in calls.items():
        operation = document["paths"][path]["post"]
        check(request, operation["requestBody"])
        check(server.post(path, json=request).json(), operation["responses"]["200"])
        check(server.post(path, json={}).json(), operation["responses"]["4XX"])
        with pytest.raises(jsonschema.ValidationError):
            check(request | {"unknown": 1}, operation["requestBody"])
    for path in ("/health", "/model"):
        check(server.get(path).json(), document["paths"][path]["get"]["responses"]["200"])
    assert document["servers"] == [{"url": "/"}]
    assert document["paths"].keys() == {*calls, "/health", "/model", "/metrics", "/sort"}
