"""The wheel works where nothing else of fxpart's is installed; a source build says what it lacks."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import unittest
import zipfile
from pathlib import Path

from command import ROOT
from installed import GRANT, NOTICES, PROGRAM, InstallTest, licences_in

WHEEL = os.environ["FXPART_WHEEL"]
# What the manylinux policy lets a wheel assume.
ASSUMED = r"(ld-linux.*|lib(c|m|dl|pthread|rt|z|gcc_s|stdc\+\+))\.so"


class Wheel(InstallTest):
    def test_it_holds_the_package_and_no_more(self):
        names = zipfile.ZipFile(WHEEL).namelist()
        sources = {f"fxpart/{file.name}" for file in (ROOT / "python" / "fxpart").glob("*py*") if file.is_file()}
        self.assertLessEqual(sources | {"fxpart/py.typed", "fxpart/_native.pyi"}, set(names))
        self.assertEqual([name for name in names if name.endswith((".hpp", ".a", ".pc", ".cmake"))], [])
        self.assertIn("manylinux", WHEEL)

    def test_it_has_the_licence_text_of_all_that_it_bundles(self):
        wheel = zipfile.ZipFile(WHEEL)
        texts = licences_in(wheel.read(f"fxpart/{NOTICES}").decode())
        copied = {name for name in wheel.namelist() if name.startswith("fxpart.libs/lib")}
        wraps = {wrap.stem for wrap in (ROOT / "subprojects").glob("*.wrap")} - {"doctest"}
        locked = json.loads((ROOT / "viewer" / "package-lock.json").read_text())["packages"]
        scripts = {path.removeprefix("node_modules/") for path, entry in locked.items() if not entry.get("dev")}
        scripts = {name for name in scripts if name and "esbuild" not in name}
        self.assertTrue(copied and wraps and scripts)
        for name in copied | wraps | scripts | {"pybind11"}:
            self.assertRegex(texts[name.lower()], GRANT, name)
        # Debian's file for OpenSSL only refers to the text.
        for name in (name for name in copied if "libcrypto" in name):
            self.assertIn("TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION", texts[name])

    def test_a_library_without_a_licence_text_stops_the_build(self):
        wheel = zipfile.ZipFile(WHEEL)
        wheel.extractall(self.folder, [name for name in wheel.namelist() if name.startswith("fxpart/")])
        (self.folder / "fxpart.libs").mkdir()
        self.write("fxpart.libs/libstray-0123abcd.so.1", "")
        command = sys.executable, ROOT / "tools" / "licenses.py", "copied", self.folder, self.folder
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("would lack the licence texts of fxpart.libs/libstray-0123abcd.so.1", done.stderr)

    def test_in_a_clean_environment(self):
        self.install("--no-index", WHEEL)
        self.call(self.scripts / "fxpart", "view", "model.pt2", "-o", "page.html")
        page = self.call(self.scripts / "python", "-c", "import fxpart; print(fxpart.view('model.pt2').html)")
        for text in (page, (self.folder / "page.html").read_text()):
            self.assertTrue("conv2d_2" in text)

    def libraries_of(self, program):
        return [Path(path) for path in re.findall(r"(/\S+) \(0x", self.call("ldd", program))]

    @unittest.skipUnless(os.geteuid() == 0, "chroot needs root")
    def test_in_a_root_without_its_libraries(self):
        root, python = self.folder / "root", Path(sys.executable).resolve()
        self.call(sys.executable, "-m", "venv", "env")
        self.call(self.scripts / "pip", "install", "--no-index", "--target", root / "site", WHEEL)
        extension = next(root.glob("site/fxpart/_native*.so"))
        assumed = [path for path in self.libraries_of(extension) if re.match(ASSUMED, path.name)]
        for file in {python, *self.libraries_of(python), *assumed}:
            (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file.relative_to("/"))
        stdlib = Path(sysconfig.get_path("stdlib"))
        unneeded = shutil.ignore_patterns("site-packages", "test", "__pycache__", "config-*")
        shutil.copytree(stdlib, root / stdlib.relative_to("/"), ignore=unneeded, ignore_dangling_symlinks=True)
        shutil.copy(self.folder / "model.pt2", root)
        carried = {path.parent.name for name in ("zip", "fmt", "simdjson") for path in root.rglob(f"lib{name}*")}
        self.assertEqual(carried, {"fxpart.libs"})

        self.assertEqual(self.call("chroot", root, python, "-c", PROGRAM, PYTHONPATH="/site"), "[linear_1]\n")
        # The loader finds a program's own folder, and so the libraries beside it, through /proc.
        command = "/" + str(next(root.glob("site/fxpart.scripts/fxpart")).relative_to(root))
        (root / "proc" / "self").mkdir(parents=True)
        (root / "proc" / "self" / "exe").symlink_to(command)
        self.assertIn("2 partitions", self.call("chroot", root, command, "partitions", "model.pt2", "-s", "nn.Linear"))


class MissingPieces(InstallTest):
    def refusal_without(self, *hidden):
        """Configures with a pkg-config that does not know those packages, and no way to fetch them."""
        wrapper = f"""#!/bin/sh
            for word; do case $word in {"|".join(hidden)}) exit 1;; esac; done
            exec pkg-config "$@"
        """
        self.write("pkg-config", wrapper).chmod(0o755)
        hiding = self.write(
            "hiding.ini",
            f"[binaries]\npkgconfig = '{self.folder}/pkg-config'\ncmake = 'false'\npybind11-config = 'false'\n",
        )
        options = "--wrap-mode=nodownload", "-Dtests=disabled", "-Dviewer=disabled", f"-Dpython={sys.executable}"
        output = self.call("meson", "setup", "out", ROOT, "--native-file", hiding, *options, succeeds=False)
        return output[output.rindex("ERROR") :]

    def test_all_missing_libraries_are_named_at_once(self):
        message = self.refusal_without("simdjson", "libzip")
        self.assertRegex(message, r"(?s)simdjson 3.0 or later \(on Debian, libsimdjson-dev\).*libzip-dev")
        self.assertNotIn("libfmt-dev", message)

    def test_pybind11_is_named(self):
        self.assertIn("needs pybind11 2.10 or later (on Debian, pybind11-dev)", self.refusal_without("pybind11"))
