"""A pytest plugin: a test that is skipped, or expected to fail, fails the run."""

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if any(reporter.stats.get(outcome) for outcome in ("skipped", "xfailed", "xpassed")):
        reporter.write_line("\nA test was skipped or expected to fail: that is no pass.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
