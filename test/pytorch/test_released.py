"""The first release's own tests of live graphs still pass on today's package."""

from released import ReleasedSuites


class Released(ReleasedSuites):
    def test_its_programs_on_live_graphs(self):
        self.check_suite("pytorch", "test_live", "test_compat", "test_fusing")
