"""Installs fxpart from a fresh clone with default options, and builds against it in each way that the manual gives."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from command import EXAMPLE, ROOT, CommandTest
from released import released_command_lines, released_programs, unpack_release

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.24)
project(consumer CXX)
find_package(fxpart 0.1 REQUIRED)
foreach(target fxpart static)
  add_executable(with_${target} main.cpp)
  target_link_libraries(with_${target} fxpart::${target})
endforeach()
# Whatever a program calls, the static target must name all that it needs.
add_executable(with_everything main.cpp)
target_link_libraries(with_everything "$<LINK_LIBRARY:WHOLE_ARCHIVE,fxpart::static>")
"""
MESON_PROJECT = """
project('consumer', 'cpp', default_options: ['cpp_std=c++20'])
executable('main', 'main.cpp', dependencies: dependency('fxpart'))
"""
WRAP = """
[wrap-git]
url = {url}
revision = HEAD
[provide]
dependency_names = fxpart
"""
PRINT_PARTITIONS = """
#include <fxpart/fxpart.hpp>
#include <iostream>

int main(int, char** argv) {
  const fxpart::Graph graph = fxpart::load(argv[1]);
  std::cout << to_text(fxpart::get_source_partitions(graph, {"nn.Linear", "nn.ReLU"}));
}
"""


def first_block(page, language):
    return re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)[1]


README_PARTITIONS = first_block("README.md", "console").partition("\n")[2]


def call(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit_working_tree(repository):
    """Makes a repository of the sources as they are now, so that edits are tested before they are committed."""

    def left_out(folder, names):
        return [name for name in names if folder == str(ROOT) and name.startswith(("build", "."))]

    shutil.copytree(ROOT, repository, ignore=left_out)
    shutil.copy(ROOT / ".gitignore", repository)
    call("git", "init", "-q", cwd=repository)
    call("git", "add", ".", cwd=repository)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Copy", cwd=repository
    )
    return repository.as_uri()


class Installed(CommandTest):
    """One installation serves every test, since it takes minutes to build."""

    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        call("git", "clone", "-q", commit_working_tree(folder / "upstream"), "clone", cwd=folder)
        call("sh", "-ec", first_block("docs/library.md", "sh"), cwd=folder / "clone", DESTDIR=str(folder / "root"))
        # What is installed must stand alone.
        shutil.rmtree(folder / "clone")
        cls.prefix = next(folder.glob("root/**/include")).parent
        cls.libraries = next(folder.glob("root/**/libfxpart.a")).parent

    def setUp(self):
        super().setUp()
        shutil.copy(ROOT / "examples" / "partitions.cpp", self.folder / "main.cpp")

    def check_program(self, program, **env):
        self.assertEqual(call(self.folder / program, cwd=ROOT, **env), "head.0 feeds a ReLU\n")

    def test_the_command(self):
        command = (self.prefix / "bin" / "fxpart", "partitions", EXAMPLE, "-s", "nn.Linear", "-s", "nn.ReLU")
        self.assertEqual(call(*command, cwd=self.folder), README_PARTITIONS)

    def pkg_config_flags(self):
        query = ("pkg-config", f"--define-variable=prefix={self.prefix}", "--cflags", "--libs", "fxpart")
        return shlex.split(call(*query, cwd=self.folder, PKG_CONFIG_PATH=str(self.libraries / "pkgconfig")))

    def test_pkg_config(self):
        flags = self.pkg_config_flags()
        call("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "main.cpp", *flags, "-o", "main", cwd=self.folder)
        self.check_program("main", LD_LIBRARY_PATH=str(self.libraries))

    def test_cmake(self):
        self.write("CMakeLists.txt", CMAKE_PROJECT)
        call("cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.prefix}", cwd=self.folder)
        call("cmake", "--build", "out", cwd=self.folder)
        self.check_program("out/with_fxpart")
        self.check_program("out/with_static")
        self.check_program("out/with_everything")

    def test_the_released_command_and_examples(self):
        unpack_release(self.folder)
        flags = [*self.pkg_config_flags(), "-lfmt", "-pthread", f"-Wl,-rpath,{self.libraries}"]
        for source in released_programs(self.folder):
            call("c++", "-std=c++20", "-O0", source, *flags, "-o", source.stem, cwd=self.folder)
        self.check_program("partitions")
        self.assertIn("2 partitions", call("./split", cwd=self.folder))

        def run_both(*arguments):
            """The output of the released command, and of today's."""
            released, current = (
                subprocess.run([program, *arguments], cwd=self.folder, capture_output=True, text=True)
                for program in (self.folder / "fxpart", self.prefix / "bin" / "fxpart")
            )
            self.assertEqual(released.returncode, current.returncode, released.stderr)
            return released.stdout, current.stdout

        command_lines = released_command_lines(self.folder)
        self.assertGreater(len(command_lines), 20)
        for arguments in command_lines:
            with self.subTest(shlex.join(arguments)):
                self.assertEqual(*run_both(*arguments))
                released, current = (json.loads(output or "{}") for output in run_both(*arguments, "--json"))
                # Today's command may add keys.
                self.assertEqual(released, {key: current[key] for key in released})

    def test_the_released_unit_tests(self):
        unpack_release(self.folder)
        self.write(
            "unit.cpp", "".join(f'#include "{source}"\n' for source in sorted(self.folder.glob("test/unit/*_test.cpp")))
        )
        sources = "unit.cpp", "test/unit/support.cpp", "test/unit/main.cpp"
        defines = f'-DFXPART_SOURCE_DIR="{self.folder}"', "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS"
        call(
            "c++", "-std=c++20", *defines, *sources, *self.pkg_config_flags(), "-pthread", "-o", "unit", cwd=self.folder
        )
        report = call("./unit", cwd=self.folder, LD_LIBRARY_PATH=str(self.libraries))
        self.assertRegex(report, r"test cases: +\d{3} ")

    def test_core_headers_need_no_other_library(self):
        included = call("c++", "-std=c++20", "-M", f"-I{self.prefix / 'include'}", "main.cpp", cwd=self.folder)
        self.assertIn("fxpart/split.hpp", included)
        self.assertNotRegex(included, "/(boost|nlohmann|fmt|simdjson|zip)[/.]")


class Subproject(CommandTest):
    def test_from_a_git_url(self):
        project = self.folder / "consumer"
        (project / "subprojects").mkdir(parents=True)
        self.write("consumer/subprojects/fxpart.wrap", WRAP.format(url=commit_working_tree(self.folder / "upstream")))
        self.write("consumer/meson.build", MESON_PROJECT)
        self.write("consumer/main.cpp", PRINT_PARTITIONS)
        # Joining the sources saves minutes, and `Installed` has compiled each on its own.
        joined = ("-Dunity=subprojects", "-Dunity_size=70")
        # Meson would otherwise take a copy that is installed on this machine.
        call("meson", "setup", "out", "--force-fallback-for=fxpart", *joined, cwd=project)
        call("meson", "compile", "-C", "out", cwd=project)
        self.assertEqual(call(project / "out" / "main", EXAMPLE, cwd=project), README_PARTITIONS)
        built = {folder.name for folder in (project / "out" / "subprojects" / "fxpart").iterdir()}
        self.assertEqual(built & {"src", "test", "tools", "examples"}, {"src"})
