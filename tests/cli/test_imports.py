import subprocess
import sys


def test_commands_import_no_library_that_they_do_not_need(sample_folder, write, tmp_path):
    script = """
import contextlib, sys
from clx.cli.main import main
model, pairs = sys.argv[1:]
for command in ("inspect", "explain", "info", "nearest"):
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert not {"numpy", "rich"} & {*sys.modules}
main(["inspect", pairs])
assert not {"torch", "hydra"} & {*sys.modules}
main(["evaluate", f"model={model}", "data=sample"])
assert "torch" not in sys.modules
"""
    pairs = write("m.csv", "en,de\na b,c d\n")
    subprocess.run([sys.executable, "-c", script, sample_folder, pairs], cwd=tmp_path, check=True)


def test_arrow_is_not_led_to_import_pandas(sample_folder, write, tmp_path):
    script = """
import sys
from clx.cli.main import main
for name in sys.argv[2:]:
    for output in ("out.csv", "out.jsonl", "out.parquet"):
        main(["predict", sys.argv[1], name, "--top-k=2", "-o", output])
main(["predict", sys.argv[1], "out.parquet", "-o", "again.parquet"])
assert "pandas" not in sys.modules
"""
    files = write("a.txt", "a b\n"), write("a.csv", "text,language\n'=a,de\n"), write("a.jsonl", '{"text": "a"}')
    subprocess.run([sys.executable, "-c", script, sample_folder, *files], cwd=tmp_path, check=True)
