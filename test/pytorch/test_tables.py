"""The generated tables hold what the installed PyTorch says, beside what other releases said."""

import contextlib
import io
import subprocess
import sys
from unittest import mock

import torch
from command import ROOT, CommandTest
from observe_effects import either_effects
from table_files import key_of, merge_table


def by_key(file):
    return {key_of(line): line for line in file.read_text().splitlines()[1:]}


def effects_of(schema, count):
    """What the first parameters and the results of a schema write and alias."""
    members = [*schema.arguments[:count], *schema.returns]
    return [m.alias_info and (m.alias_info.is_write, m.alias_info.before_set) for m in members]


class Tables(CommandTest):
    def test_the_committed_tables_hold_what_the_script_writes(self):
        script = ROOT / "tools" / "generate_tables.py"
        subprocess.run([sys.executable, script, "--source", self.folder], check=True, capture_output=True)
        written = list(self.folder.glob("*/*.txt"))
        self.assertEqual(len(written), 5)
        for file in written:
            committed = by_key(ROOT / "src" / file.relative_to(self.folder))
            for key, line in by_key(file).items():
                if file.name == "schemas.txt" and committed[key] != line:
                    # Another release renamed a parameter, widened its type or added one.
                    ours, theirs = map(torch._C.parse_schema, (committed[key], line))
                    count = min(len(ours.arguments), len(theirs.arguments))
                    self.assertEqual(effects_of(ours, count), effects_of(theirs, count), key)
                    self.assertTrue(all(extra.has_default_value() for extra in ours.arguments[count:]), key)
                elif not line.startswith(("torch.cholesky ", "torch.qr ")) or "_linalg_utils" not in line:
                    self.assertEqual(committed[key], line)

    def test_releases_merge_in_either_order(self):
        said = {"2.9.1": ["gone(x)", "grown(x)"], "2.15.0+cu132": ["grown(x, y=1)", "new(x)"]}
        for name, order in (("up.txt", list(said)), ("down.txt", list(said)[::-1])):
            for release in order * 2:
                with mock.patch("torch.__version__", release), contextlib.redirect_stdout(io.StringIO()):
                    merge_table(self.folder / name, said[release])
            header, *lines = (self.folder / name).read_text().splitlines()
            self.assertTrue(header.endswith("from PyTorch 2.9, 2.15."), header)
            self.assertEqual(lines, ["gone(x)", "grown(x, y=1)", "new(x)"])

    def test_an_effect_of_either_release_stays(self):
        write = "f write:0:input write_if:inplace:1:0"
        for one, other, expected in [
            ("f", write, write),
            ("f write:0:input", write, "f write:0:input"),
            ("f alias_first", "f draw alias_any alias_if_alone", "f draw alias_any"),
        ]:
            self.assertEqual([either_effects(one, other), either_effects(other, one)], [expected] * 2)
