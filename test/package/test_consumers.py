"""Builds the README's program outside the tree, in each way that a project can depend on fxpart."""

import os
import shlex
import shutil
import subprocess

from command import ROOT, CommandTest

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(consumer CXX)
find_package(fxpart 0.1 REQUIRED)
foreach(target fxpart static)
  add_executable(with_${target} main.cpp)
  target_link_libraries(with_${target} fxpart::${target})
endforeach()
"""
MESON_PROJECT = """
project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])
executable('main', 'main.cpp', dependencies: dependency('fxpart'))
"""
WRAP = """
[wrap-git]
url = {url}
revision = HEAD
[provide]
dependency_names = fxpart
"""


class Consumers(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copy(ROOT / "examples" / "partitions.cpp", self.folder / "main.cpp")

    def call(self, *command, cwd=None, **env):
        done = subprocess.run(command, cwd=cwd or self.folder, env=os.environ | env, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def install(self):
        """Returns the prefix and the library folder, both below the test's own."""
        self.call(
            "meson", "install", "-C", os.environ["FXPART_BUILD_DIR"], "--no-rebuild", "--destdir", self.folder / "root"
        )
        return next(self.folder.glob("root/**/include")).parent, next(self.folder.glob("root/**/libfxpart.a")).parent

    def check_program(self, program, **env):
        self.assertEqual(self.call(self.folder / program, cwd=ROOT, **env), "head.0 feeds a ReLU\n")

    def test_pkg_config(self):
        prefix, libraries = self.install()
        query = ("pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", "fxpart")
        flags = shlex.split(self.call(*query, PKG_CONFIG_PATH=str(libraries / "pkgconfig")))
        self.call("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "main.cpp", *flags, "-o", "main")
        self.check_program("main", LD_LIBRARY_PATH=str(libraries))
        self.assertIn("fxpart", self.call(prefix / "bin" / "fxpart", "--version"))

    def test_cmake(self):
        prefix, _ = self.install()
        self.write("CMakeLists.txt", CMAKE_PROJECT)
        self.call("cmake", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.call("cmake", "--build", "out")
        self.check_program("out/with_fxpart")
        self.check_program("out/with_static")

    def test_meson_subproject_from_git(self):
        repository = self.folder / "upstream"
        shutil.copytree(
            ROOT,
            repository,
            ignore=lambda at, names: [n for n in names if at == str(ROOT) and n.startswith(("build", "."))],
        )
        self.call("git", "init", "-q", cwd=repository)
        self.call("git", "add", ".", cwd=repository)
        self.call(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "commit",
            "-qm",
            "Copy",
            cwd=repository,
        )
        (self.folder / "subprojects").mkdir()
        self.write("subprojects/fxpart.wrap", WRAP.format(url=repository.as_uri()))
        self.write("meson.build", MESON_PROJECT)
        self.call("meson", "setup", "out", "--force-fallback-for=fxpart", "--unity=on", "-Dunity_size=24")
        self.call("ninja", "-C", "out")
        self.check_program("out/main")
        self.assertFalse((self.folder / "out/subprojects/fxpart/test").exists())

    def test_core_headers_need_no_other_library(self):
        included = self.call("c++", "-std=c++20", "-M", f"-I{ROOT / 'include'}", "main.cpp")
        self.assertIn("fxpart/split.hpp", included)
        self.assertNotRegex(included, "/(boost|nlohmann|fmt|simdjson|zip)[/.]")
