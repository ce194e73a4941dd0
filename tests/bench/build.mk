# make bench [ROWS='latency/* idle'] [SAMPLES=300] [DURATION=10] [RUNS=2000] [DATA=HumanEval.jsonl.gz]
.PHONY: bench

bench: bench-packages runtimes
	@$(MAKE) --no-print-directory --silent all
	@set -f; SNIP_TEST_BUILD=$(B) PYTHONPATH=tests/support /usr/bin/python3 tests/bench/bench.py \
		$(if $(SAMPLES),--samples '$(SAMPLES)') $(if $(DURATION),--duration '$(DURATION)') \
		$(if $(RUNS),--runs '$(RUNS)') $(if $(DATA),--data '$(DATA)') $(ROWS)
