"""What several test modules use, and that needs no fixture."""

import hashlib
import io
import json
import os
import signal
import sys
import zipfile
from unittest import mock

import numpy as np
import openpyxl
import xxhash
from safetensors.numpy import save_file
from scipy.sparse import csr_array

from clx.cli.main import main
from clx.data.labelled import read_labelled
from clx.data.parallel import read_memory
from clx.training.config import data_settings as settings

NO_FOLDS = "assess.validated_documents=1"  # Cross-validation then fits no further fold. The model is the same.
QUICK = ("data.languages=de", NO_FOLDS)


def run_main(*arguments):
    """Run a command in this process, and return what it would exit with: 0, a status or a message."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        with mock.patch.dict(os.environ), mock.patch.object(sys, "argv", ["clx", *map(str, arguments)]):
            main(list(map(str, arguments)))
    except SystemExit as stop:
        return stop.code or 0
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return 0


def labelled(place, **changes):
    chosen = settings(**changes)
    return read_labelled(place, "data.train", chosen, chosen.columns())


def pairs(places, target="de"):
    return list(zip(*read_memory(places, "utf-8").pairs("en", target)[:2], strict=True))


def tmx(*units, prolog=""):
    variants = ("".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit) for unit in units)
    return (
        f'{prolog}<tmx version="1.4"><header/><body>\n' + "".join(f"<tu>{v}</tu>\n" for v in variants) + "</body></tmx>"
    )


def workbook(*sheets, merged=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        page = book.create_sheet(f"page {number}")
        for row in rows:
            page.append(row)
        for cells in merged:
            page.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def assert_same_up_to_column_order(ours, theirs):
    assert ours.shape == theirs.shape
    ours = ours.astype(np.float64)
    probe = np.random.default_rng(0).normal(size=ours.shape[0])
    np.testing.assert_allclose(np.sort(probe @ ours), np.sort(probe @ theirs), atol=1e-4)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


def uneven_matrix():
    """With empty rows and columns, and rows of a few non-zeros, of a few hundred and of thousands."""
    generator = np.random.default_rng(0)
    densities = np.array([0, 1, 0.05, 0.0256, 0, *[0.002] * 20])[:, None]
    dense = generator.normal(size=(25, 5000)) * (generator.random((25, 5000)) < densities)
    dense[:, 7] = 0
    return csr_array(dense.astype(np.float32))


def check_products(products, width, device):
    import torch  # Most tests need not wait for it.

    dense = torch.from_numpy(uneven_matrix().toarray()).to(device)
    table, rows, weights = (torch.randn(size, device=device) for size in ((5000, width), (25, width), (25,)))
    torch.testing.assert_close(products.product(table), dense @ table, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(products.transposed_product(rows), dense.T @ rows, atol=1e-3, rtol=1e-4)
    expected = dense.T @ (weights[:, None] * (dense @ table))
    torch.testing.assert_close(products.gram(table, weights), expected, atol=1e-2, rtol=1e-3)


def scraped(server):
    """Each sample of `/metrics`, by its name and then by its labels' values, in the order of the labels' names."""
    from prometheus_client.parser import text_string_to_metric_families

    samples = {}
    for family in text_string_to_metric_families(server.get("/metrics").text):
        for name, labels, value, *_ in family.samples:
            samples.setdefault(name, {})[tuple(labels[key] for key in sorted(labels))] = value
    return samples


def save_with_checksums(path, header, tensors):
    """Write a model file whose checksums are valid, as docs/model-format.md defines them, whatever else is wrong."""
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header = {key: value for key, value in header.items() if key != "checksum"}
    header["tensor_checksums"] = {name: xxhash.xxh3_64_hexdigest(tensor.tobytes()) for name, tensor in tensors.items()}
    header["checksum"] = hashlib.sha256(json.dumps(header).encode()).hexdigest()
    save_file(tensors, path, {"clx": json.dumps(header)})
