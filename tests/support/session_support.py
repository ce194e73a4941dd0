"""Sessions as the tests of each language use them."""

import contextlib
import uuid

import pytest
from harness import SLOW, wait_until

# Long enough for a snippet to reach its endless part.
SHORT_MS = 400 * SLOW
# Python that leaves a job, which will print more than is kept between two calls.
CHATTY_JOB = "import os; os.system('(until [ -e go ]; do sleep .01; done; seq 20000; :>done) &');"


def let_job_print(workspace):
    (workspace / "go").touch()
    wait_until((workspace / "done").exists, "the job to finish")


class Session:
    """Each call checks that the state is intact. `fields` go with the first call only."""

    def __init__(self, daemon, language, **fields):
        self.daemon, self.language, self.fields = daemon, language, fields
        self.name, self.state = uuid.uuid4().hex, "new"

    def ask(self, code, **fields):
        fields, self.fields = {**self.fields, **fields}, {}
        return self.daemon.run(self.language, code, session=self.name, **fields)

    def run(self, code, **fields):
        result = self.ask(code, **fields)
        assert result.session_state == self.state, result
        self.state = "kept"
        return result

    def out(self, code, **fields):
        """The stdout of a call that succeeds and has nothing on stderr."""
        result = self.run(code, **fields)
        assert (result.status, result.stderr) == ("ok", ""), result
        return result.stdout

    def fails(self, code, exit_code=1, **fields):
        result = self.run(code, **fields)
        assert (result.status, result.exit_code) == ("error", exit_code), result
        assert "/snip/lib" not in result.stderr
        return result

    def times_out(self, code, **fields):
        result = self.run(code, timeout_ms=SHORT_MS, **fields)
        assert result.status == "timeout", result
        return result


@pytest.fixture
def session(daemon):
    """Makes sessions, as `session(language)`, and closes them afterwards."""
    with contextlib.ExitStack() as stack:

        def make(language, **fields):
            made = Session(daemon, language, **fields)
            stack.callback(daemon.ask, op="session_close", session=made.name)
            return made

        yield make
