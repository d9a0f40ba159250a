"""Times `profile` and `timeline` on a trace and on one ten times as long, beside Python's `json.load`.

traces.py TOOLS_FOLDER [MEGABYTES]

The traces repeat the example's recorded runs, and have all operators before all Python frames, as the profiler writes
them. The longer has 1,000 MB unless told, and `json.load` needs several times that in memory.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from scale import cost

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def write_trace(file: Path, megabytes: int) -> Path:
    recorded = json.loads(gzip.decompress((EXAMPLES / "classifier.trace.json.gz").read_bytes()))["traceEvents"]
    events = [event for event in recorded if event.get("cat") in ("cpu_op", "python_function")]
    period = max(event["ts"] + event["dur"] for event in events) - min(event["ts"] for event in events) + 1
    copies = round(megabytes * 1e6 / len(json.dumps(events)))
    with file.open("w") as written:
        written.write('{"traceEvents": [{"ph": "M"}')
        for category in ("cpu_op", "python_function"):
            texts = [
                (event["ts"], json.dumps({key: value for key, value in event.items() if key != "ts"})[:-1])
                for event in events
                if event["cat"] == category
            ]
            for copy in range(copies):
                written.writelines(f',\n{text}, "ts": {start + copy * period:.3f}}}' for start, text in texts)
        written.write("]}")
    return file


def main(tools: Path, megabytes: int) -> None:
    def commands(trace: Path) -> dict[str, list[str]]:
        return {
            "profile": [str(tools / "fxpart"), "profile", str(EXAMPLES / "classifier.pt2"), "--trace", str(trace)],
            "timeline": [str(tools / "fxpart"), "timeline", str(trace), "conv2d", "batch_norm"],
            "json.load": [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", str(trace)],
        }

    with tempfile.TemporaryDirectory() as folder:
        short, long = (write_trace(Path(folder, f"{size}.json"), size) for size in (megabytes // 10, megabytes))
        print(f"A trace of {long.stat().st_size / 1e6:,.0f} MB\n")
        print("| | Seconds | Ratio to a tenth | MB | Ratio to a tenth |\n|---|--:|--:|--:|--:|")
        for name, command in commands(short).items():
            seconds, memory = cost(command, runs=3)
            more_seconds, more_memory = cost(commands(long)[name], runs=1)
            ratios = f"{more_seconds / seconds:.1f} | {more_memory:,.0f} | {more_memory / memory:.1f}"
            print(f"| `{name}` | {more_seconds:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
