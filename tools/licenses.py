"""Collects the licence texts of what the Python package bundles, from the packages that are installed.

    licenses.py compiled BUILD OUTPUT [--npm FOLDER]   Meson's step: the libraries that are compiled in
    licenses.py copied PLAIN REPAIRED                  tools/wheel's step, on the wheel before and after auditwheel,
                                                       both unpacked: adds the shared libraries that it copied in

The first step only notes a text that it cannot find, so that an installation from source works on any system. The
second then fails, since its wheel is for others.
"""

import argparse
import importlib.metadata
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

NOTICES = "THIRD_PARTY_LICENSES.txt"
PREFACE = """The licences of the libraries that fxpart was built with, each as its package states it.
A package's text may also cover files that fxpart does not hold, such as its tests or its packaging.
"""
NOT_FOUND = "No licence text was found for"
# For the objects of the library, the command and the extension, a header of each library that they may compile in.
HEADERS = {
    r"src/libfxpart[^/]*\.p/": {
        "Boost": "boost/version.hpp",
        "fmt": "fmt/format.h",
        "libdeflate": "libdeflate.h",
        "libzip": "zip.h",
        "nlohmann_json": "nlohmann/json_fwd.hpp",
        "simdjson": "simdjson.h",
        "zlib": "zlib.h",
    },
    r"tools/fxpart\.p/": {"CLI11": "CLI/Version.hpp"},
    r"python/fxpart/_native[^/]*\.p/": {"pybind11": "pybind11/pytypes.h"},
}


def is_license(file: Path) -> bool:
    return bool(re.match("LICEN[CS]E|COPYING|NOTICE", file.name, re.I)) and file.is_file()


def licenses_in(folder: Path) -> list[Path]:
    return sorted(filter(is_license, folder.glob("*")))


def of_subproject(file: Path) -> list[Path]:
    return next((licenses_in(folder) for folder in file.parents if folder.parent.name == "subprojects"), [])


def of_pip_package(file: Path) -> list[Path]:
    sites = [str(folder) for folder in file.parents if folder.name == "site-packages"]
    for package in importlib.metadata.distributions(path=sites):
        files = [Path(str(member.locate())) for member in package.files or ()]
        if file in files:
            return sorted(filter(is_license, files))
    return []


def of_conda_package(file: Path) -> list[Path]:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if str(file.relative_to(prefix)) in package["files"]:
                folder = Path(package["link"]["source"]) / "info/licenses"
                return sorted(filter(Path.is_file, folder.rglob("*")))
    return []


def of_debian_package(file: Path) -> list[Path]:
    """Its copyright file, and the common licences that this only refers to."""
    if not Path("/var/lib/dpkg").exists():
        return []
    # dpkg knows some files of /usr/lib as files of /lib.
    search = ["dpkg-query", "--search", str(file), str(file).removeprefix("/usr")]
    owner = re.search(r"^([^\s:,]+)[:,]", subprocess.run(search, capture_output=True, text=True).stdout, re.M)
    if not owner or not (stated := Path("/usr/share/doc", owner[1], "copyright")).exists():
        return []
    common = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", stated.read_text(errors="replace"))
    return [stated, *filter(Path.exists, map(Path, sorted(set(common))))]


def licenses_of(file: Path) -> list[Path]:
    """Those of the package that an installed file belongs to."""
    finders = of_subproject, of_pip_package, of_conda_package, of_debian_package
    return next(filter(None, (find(file.resolve()) for find in finders)), [])


def section(name: str, files: list[Path]) -> str:
    texts = [file.read_text(encoding="utf-8", errors="replace").strip() for file in files]
    if not any(texts):
        texts = [f"{NOT_FOUND} {name}."]
        print(f"warning: {texts[0]}", file=sys.stderr)
    return f"\n\n======== {name} ========\n\n" + "\n\n--------\n\n".join(texts) + "\n"


def include_folders(command: str, build: Path) -> list[Path]:
    """Where a compile command looks for headers, in order."""
    words = shlex.split(command)
    # Meson puts the files last, from -MD on. GCC and clang list the folders between these two lines.
    asking = [*words[: words.index("-MD")], "-E", "-v", "-xc++", os.devnull]
    said = subprocess.run(asking, cwd=build, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True).stderr
    listed = said.partition("<...> search starts here:\n")[2].partition("End of search list.")[0]
    return [build / line.strip() for line in listed.splitlines()]


def compiled_libraries(build: Path) -> dict[str, Path]:
    """The copy of each library's header that the compiler takes."""
    commands = json.loads((build / "compile_commands.json").read_text())
    found: dict[str, Path] = {}
    for objects, headers in HEADERS.items():
        command = next((entry["command"] for entry in commands if re.search(objects, entry["output"])), None)
        for folder in reversed(include_folders(command, build) if command else []):
            found |= {name: folder / header for name, header in headers.items() if (folder / header).exists()}
    return dict(sorted(found.items()))


def npm_sections(folder: Path) -> Iterator[str]:
    """esbuild only bundles the others."""
    for path, package in json.loads((folder / "package-lock.json").read_text())["packages"].items():
        if path and not package.get("dev") and "esbuild" not in path:
            yield section(path.rpartition("node_modules/")[2], licenses_in(folder / path))


def write_compiled(build: Path, output: Path, npm: Path | None) -> None:
    sections = [section(name, licenses_of(header)) for name, header in compiled_libraries(build.resolve()).items()]
    output.write_text("".join([PREFACE, *sections, *(npm_sections(npm) if npm else ())]), encoding="utf-8")


def add_copied(plain: Path, repaired: Path) -> None:
    programs = [*plain.glob("fxpart/*.so"), *plain.glob("*.data/scripts/*")]
    listed = subprocess.check_output(["ldd", *programs], text=True)
    linked = {Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", listed)}
    originals = {library.name: library for library in linked}
    notices = repaired / "fxpart" / NOTICES
    text = notices.read_text(encoding="utf-8")
    for library in sorted(repaired.glob("fxpart.libs/*")):
        # auditwheel puts a hash into the name.
        original = originals.get(re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name))
        text += section(f"fxpart.libs/{library.name}", licenses_of(original) if original else [])
    if missing := re.findall(rf"^{NOT_FOUND} (.*)\.$", text, re.M):
        raise SystemExit(f"the wheel would lack the licence texts of {', '.join(missing)}")
    notices.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["compiled", "copied"])
    parser.add_argument("paths", type=Path, nargs=2)
    parser.add_argument("--npm", type=Path, help="where the viewer's packages are installed")
    options = parser.parse_args()
    first, second = options.paths
    if options.step == "compiled":
        write_compiled(first, second, options.npm)
    else:
        add_copied(first, second)


if __name__ == "__main__":
    main()
