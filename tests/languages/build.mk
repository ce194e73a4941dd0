# `make test-runtimes` tests the runners on conda-forge's interpreters, which are newer than a
# distribution's. The versions are named here alone.
.PHONY: test-runtimes newest-runtimes

NEWEST := /opt/snipd-test-runtimes
NEWEST_PACKAGES := python=3.14.8 numpy=2.5.5 pandas=3.0.6 matplotlib-base=3.11.2 psycopg2=2.9.11 \
	ipython=9.17.1 plotly=7.1.0 nodejs=26.10.0 sqlite=3.53.4 postgresql=18.6
# What is left out runs on the same programs as in `make test`.
NEWEST_TESTS := tests/languages tests/sessions tests/sql tests/sandbox/test_templates.py \
	-k "not duckdb and not ruby and not typescript and not languages_shell"

# The very newest Python has neither pandas nor matplotlib yet, so it gets a prefix of its own.
NEXT_PYTHON := /opt/snipd-test-python
NEXT_PYTHON_PACKAGES := python=3.15.1 numpy=2.5.4
NEXT_PYTHON_TESTS := tests/languages/test_runners_python.py \
	tests/sessions/test_session_languages_python.py \
	-k "not pandas and not data_frame and not matplotlib and not figures"

newest-runtimes:
	tests/setup/install-conda $(NEWEST) $(NEWEST_PACKAGES)
	tests/setup/install-conda $(NEXT_PYTHON) $(NEXT_PYTHON_PACKAGES)
	umask 022 && MPLCONFIGDIR=$(NEWEST)/share/snipd/fonts \
		$(NEWEST)/bin/python3 -c 'import matplotlib.font_manager'

# $(call check_on,PREFIX,TESTS). A -k would otherwise turn the workers off.
check_on = SNIP_TEST_RUNTIMES=$(1) $(MAKE_AT_ONCE) check FEW_TESTS= UNITS= TESTS='$(2)'

test-runtimes: test-packages runtimes newest-runtimes
	+$(call check_on,$(NEWEST),$(NEWEST_TESTS))
	+$(call check_on,$(NEXT_PYTHON),$(NEXT_PYTHON_TESTS))
