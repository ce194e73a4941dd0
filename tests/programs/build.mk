# Large programs of other people's, which are no part of `make test`.
.PHONY: test-programs

# The tests know this place too.
CONDA_ENVIRONMENT := /opt/snipd-test-conda

test-programs: test-packages programs-packages runtimes
	tests/setup/install-conda $(CONDA_ENVIRONMENT) $(firstword $(NEXT_PYTHON_PACKAGES)) uv=0.12.21
	+$(MAKE_AT_ONCE) check UNITS= TESTS='tests/programs/test_programs.py $(TESTS)'
