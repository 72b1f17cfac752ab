import pytest
from common import QUICK

from clx.data.settings import SAMPLE

DATA = (f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}", *QUICK)


def test_test_labels_choose_nothing_and_the_chosen_fit_is_saved(train, misleading, model):
    result = train(*DATA, "tuning.grid={method.mu:[0,1]}", f"data.test={misleading()}", "device=cpu", "threads=1")
    assert "Tuned for de: method.mu=1, chosen by agreement on held-out pairs." in result.out
    assert (result.model.heads["de"].table == model.heads["de"].table).all()


def test_development_documents_choose_when_given(train, misleading):
    result = train(*DATA, "+tuning.grid.method.mu=[3,0]", f"data.dev={misleading()}")
    choice = result.metrics["languages"]["de"]["tuning"]
    assert (choice["criterion"], choice["settings"]) == ("accuracy on data.dev", {"method.mu": 0})
    assert choice["tried"][1]["value"] == pytest.approx(result.metrics["dev"]["all"]["accuracy"], abs=0.03)


def test_source_tuning_reads_no_development_document(train, misleading):
    result = train(*DATA, "tuning.grid={features.min_texts:[40,2]}", "tuning.by=documents", f"data.dev={misleading()}")
    assert "Tuned for en, de: features.min_texts=2, chosen by accuracy on held-out documents." in result.out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["tuning.grid={method.mue:[1]}"], "no setting method.mue. Did you mean method.mu?"),
        (["tuning.grid={method.mu:[1,-1]}"], "method.mu must be 0 or more"),
        (["tuning.grid={method.mu:1}"], "needs a list of values"),
        (["tuning.grid={seed:[1,2]}"], "seed cannot be tuned"),
        (["tuning.grid=[1]"], "maps settings to lists"),
        (["tuning.by=test"], "must be auto, dev, pairs or documents"),
        (["tuning.by=dev"], "data.dev=FILE"),
        (["tuning.by=pairs", "method=lri"], "no translation pairs are in use"),
        (["method=cl_lsa", "tuning.grid={method.dimensions:[10,1000]}"], "above the rank"),
    ],
)
def test_a_mistake_shows_before_training(command, settings, message):
    result = command("train", *settings)
    assert message in result.status
    assert "Learning" not in result.err
