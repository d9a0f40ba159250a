"""Makes each fuzz target's seeds from the project's own files: seeds.py FOLDER

The inputs in findings/ once broke a target, and are seeds too.
"""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from command import FIXTURES, FXPART, ROOT

FINDINGS = Path(__file__).parent / "findings"


def export_json(file):
    with zipfile.ZipFile(file) as archive:
        return archive.read(next(n for n in archive.namelist() if re.search(r"(models/.*|program)\.json$", n)))


def slimmed(value):
    """Without the bulk that fxpart skips, so that mutations land on what it reads."""
    skipped = ("from_node", "stack_trace", "module_call_graph", "strides", "device", "storage_offset", "layout")
    if isinstance(value, dict):
        return {key: slimmed(item) for key, item in value.items() if key not in skipped}
    return [slimmed(item) for item in value] if isinstance(value, list) else value


def archive(name, content, method):
    """The target puts the first four bytes back."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as written:
        written.writestr(name, content)
    return file.getvalue()[4:]


def traces():
    recorded = json.loads(gzip.decompress((ROOT / "examples" / "classifier.trace.json.gz").read_bytes()))
    operators = [event for event in recorded["traceEvents"] if event.get("cat") == "cpu_op"]
    kept = ("ph", "cat", "name", "ts", "dur")
    run = [{key: event[key] for key in kept} for event in operators[: len(operators) // 3]]

    def event(category, name, start, duration, **arguments):
        return {"ph": "X", "cat": category, "name": name, "tid": 1, "ts": start, "dur": duration, "args": arguments}

    every_kind = [
        event("python_function", "model.py(3): forward", 0, 99),
        event("cpu_op", "## fx_generated.py ##", 1, 50),
        event("cpu_op", "## 1 ##", 2, 9),
        event("cpu_op", "aten::relu", 3, 5, node_name="relu", **{"Input Dims": [[4], [[4]]], "External id": 7}),
        event("cpu_op", "aten::add", 12, 5, node_name="own", **{"Call stack": "a.py(1): f;b.py(2): g;"}),
        event("cuda_runtime", "cudaLaunchKernel", 4, 1, correlation=9),
        event("kernel", "k", 20, 3, correlation=9, occupancy=float("inf"), **{"External id": 7}),
    ]
    small = json.dumps({"schemaVersion": 1, "traceEvents": every_kind, "traceName": "t"})
    return [json.dumps(run), small, gzip.compress(small.encode(), mtime=0)]


def seeds():
    models = sorted(file for file in FIXTURES.glob("*.pt2") if file.name.startswith(("branch", "mut", "dyn", "named")))
    models += sorted(FIXTURES.glob("spellings.strict.torch2.[12].pt2"))
    exports = [export_json(file) for file in models]
    converted = [json.loads(subprocess.check_output([FXPART, "convert", file])) for file in models]
    text = b"\n".join(exports).decode()
    presets = sorted((ROOT / "src" / "config" / "presets").glob("*.json"))
    tiny = '{"nodes": [{"name": "x", "op": "placeholder"}]}'
    inner = b"PK\3\4" + archive("m/models/a.json", tiny, zipfile.ZIP_STORED)

    def strings(keys):
        return sorted({json.loads(found) for found in re.findall(rf'"(?:{keys})": ?("(?:[^"\\]|\\.)*")', text)})

    patterns = re.findall(r"match \S+ '([^']+)'", (ROOT / "docs" / "patterns.md").read_text())
    for file in presets:
        preset = json.loads(file.read_text())
        prelude = "".join(f"def {''.join(lines)};" for lines in preset.get("definitions", []))
        patterns += [prelude + "".join(entry["pattern"]) for entry in preset["patterns"]]
    schemas = (ROOT / "src" / "ops" / "schemas.txt").read_text().splitlines()[::60]
    return {
        "graph_json": [(FIXTURES / "version_1.json").read_text(), *(json.dumps(slimmed(g)) for g in converted)],
        "export_json": [json.dumps(slimmed(json.loads(export)), separators=(",", ":")) for export in exports],
        "archive": [
            archive(name, content, method)
            for name, content in (
                ("m/models/a.json", tiny),
                ("serialized_exported_program.json", tiny),
                ("a.pt2", inner),
            )
            for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        ],
        "program": [
            json.dumps(slimmed(json.loads(export))) + '\n{"config": {"0.weight": {"path_name": "weight_0"}}}'
            for export in exports
        ],
        "metadata": strings("nn_module_stack|source_fn_stack|source_fn|torch_fn|expr_str"),
        "stack_trace": [*strings("stack_trace"), 'File "C:\\Python311\\Lib\\site-packages\\torch\\..\\a.py", line 1'],
        "schema": [*schemas, "lib::f.out(Tensor(a!)[] x, int[2] k=[1,1], *, str? s='a') -> (Tensor(a!), Tensor(b->*))"],
        "pattern": patterns,
        "expression": [
            "x",
            "aten.mul.Tensor(t: aten.tanh.default(z), aten.add.Tensor(t, 1e-3, alpha=operator.mul(2, 3)))",
            "aten.relu.default(aten.linear.default(x, w, b){dtype=float32, shape=[shape(x, 0, -1), size(w, 0)]})",
            "aten.sort.default(z, -1){like=z}{like=z, dtype=torch.long}[0]",
            "aten.to.dtype(aten.cat.default([z]){like=z}, dtype(y))",
            "from_end(x, [1, rank(w)]) != [-1, 'a', None]",
        ],
        "recipe": [file.read_text() for file in sorted((ROOT / "src" / "config" / "recipes").glob("*.json"))],
        "trace": traces(),
        "formulas": [
            (ROOT / "examples" / "formulas.json").read_text(),
            '{"operators": {"conv2d": "where(given(bias), stride[0] ** 2, size(out, padding)) // rank(arg0)"}}',
        ],
        "times": ['{"conv2d": 1e-3, "linear": 2}', '{"nodes": [{"graph": "", "node": "relu", "own_seconds": 1}]}'],
        "rules": [(ROOT / "examples" / "rules.json").read_text(), '{"frames": {"skipped_packages": ["a"]}}'],
        "preset": [file.read_text() for file in (*presets, ROOT / "examples" / "npu_preset.json")],
        "support": [(ROOT / "examples" / "npu_support.json").read_text()],
    }


def write(folder):
    """Returns each target's own folder."""
    folders = []
    for target, inputs in seeds().items():
        folders.append(folder / target)
        folders[-1].mkdir(parents=True, exist_ok=True)
        found = [file.read_bytes() for file in sorted(FINDINGS.glob(f"{target}.*"))]
        for number, content in enumerate(inputs + found):
            (folder / target / f"seed{number}").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folders


if __name__ == "__main__":
    write(Path(sys.argv[1]))
