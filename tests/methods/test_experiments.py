"""Every preset, on the bundled sample, with its sizes cut down."""

import numpy as np
import pytest
from common import QUICK

from clx.training.config import CONF, defaults, flattened

PRESETS = sorted(path.stem for path in (CONF / "experiment").glob("*.yaml"))


def smaller(preset):
    """Settings that lower the preset's largest sizes. A random projection needs more dimensions than an SVD."""
    config, sizes = defaults({"experiment": preset}), {"method.dimensions": 40, "optimizer.steps": 50}
    if preset.startswith("moreo"):
        sizes = {"method.dimensions": 40 if preset.endswith(("lsa", "mdm")) else 500}
    settings = [f"{key}={most}" for key, most in sizes.items() if (dict(flattened(config)).get(key) or 0) > most]
    if grid := config["tuning"]["grid"]:  # its middle point
        point = ",".join(f"{key}:[{values[len(values) // 2]}]" for key, values in grid.items() if key not in sizes)
        settings += ["~tuning.grid", f"+tuning.grid={{{point}}}"]
    return settings


def test_every_polylingual_method_has_a_preset():
    methods = {path.stem for path in (CONF / "method").glob("*.yaml") if "polybow" in path.stem + path.read_text()}
    assert {f"moreo_{name}" for name in methods} == {name for name in PRESETS if name.startswith("moreo_")}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_trains_a_model_that_predicts(train, sample, preset):
    model = train(f"experiment={preset}", *QUICK, *smaller(preset)).model
    german = [row for row in sample.test if row["language"] == "de"]
    for language, rows in (("en", sample.tickets), ("de", german)):
        right = np.equal(model.predict([row["text"] for row in rows], language), [row["label"] for row in rows])
        assert right.mean() > 0.625, language  # Chance is 0.25.
