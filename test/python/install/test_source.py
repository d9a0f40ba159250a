"""Installs from source as a user would, with pip's own isolated build."""

from command import ROOT
from installed import InstallTest


class Source(InstallTest):
    def test_from_the_checkout(self):
        self.assertTrue((self.install(ROOT) / "fxpart" / "py.typed").exists())

    def test_from_git(self):
        commit = self.call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        self.assertTrue((self.install(f"git+{ROOT.as_uri()}@{commit}") / "fxpart" / "py.typed").exists())
