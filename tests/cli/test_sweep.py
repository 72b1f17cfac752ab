import json

from common import QUICK
from lxml import html

import clx
from clx.data.settings import SAMPLE

FILES = (f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}")
DATA = (*FILES, *QUICK, "optimizer.steps=3")


def summary(folder):
    [path] = folder.glob("runs/*/summary.json")
    return json.loads(path.read_text())


def test_jobs_are_ranked_by_agreement_and_not_by_test_scores(command, tmp_path, misleading):
    result = command("train", "-m", *DATA, f"data.test={misleading(language='de')}", "method.mu=0,3", "output=models")
    best, worst = summary(tmp_path)
    assert result.status == 0
    assert (best["job"], worst["job"]) == ("1", "0")
    assert best["test_score"] < worst["test_score"]
    assert "Ranked by agreement on held-out pairs" in result.out
    assert result.out.index("method.mu=3") < result.out.index("method.mu=0")
    assert [clx.load(tmp_path / "models" / job).about["settings"]["method"]["mu"] for job in "01"] == [0, 3]

    [path] = tmp_path.glob("runs/*/summary.html")
    page = html.parse(path)
    assert page.xpath("//td/code/text()") == ["method.mu=3", "method.mu=0"]
    assert [(path.parent / link).is_file() for link in page.xpath("//a/@href")] == [True, True]
    (left, lower), (right, higher) = ((float(dot.get("cx")), -float(dot.get("cy"))) for dot in page.xpath("//circle"))
    assert (left < right, lower < higher) == (True, True)


def test_development_documents_decide_when_given(command, tmp_path, misleading):
    result = command("train", *DATA, "-m", f"data.dev={misleading(language='de')}", "method.mu=3,0")
    assert [job["job"] for job in summary(tmp_path)] == ["1", "0"]
    assert "Ranked by accuracy on data.dev" in result.out


def test_a_failed_job_is_reported_at_once_and_the_others_finish(command, tmp_path):
    result = command("train", "-m", *DATA, "method.mu=-1,3")
    assert "1 of 2 jobs failed" in result.status
    assert result.err.index("method.mu must be 0 or more") < result.err.index("Job 1")
    assert [job["error"] is None for job in summary(tmp_path)] == [True, False]


def test_jobs_with_other_languages_are_not_ranked_together(command, tmp_path):
    result = command("train", "-m", "method=lri,lrcj_frob", *FILES, "output=models")
    assert [(job["job"], job["languages"]) for job in summary(tmp_path)] == [("1", ["de", "en", "es"]), ("0", ["en"])]
    assert "The best model for de, en, es is in models/1." in result.out
