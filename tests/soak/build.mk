# make soak [RUNS=100000] [SEED=1]. The short form reports its speed, but is not judged by it.
.PHONY: soak soak-short

soak soak-short: test-packages runtimes
	@$(MAKE) --no-print-directory --silent all
	@SNIP_TEST_BUILD=$(B) PYTHONPATH=tests/support /usr/bin/python3 tests/soak/soak.py $(SOAK_FORM) \
		$(if $(RUNS),--runs '$(RUNS)') $(if $(SEED),--seed '$(SEED)')

soak-short: SOAK_FORM := --short
