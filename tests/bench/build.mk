# make bench [ROWS='latency/* idle'] [SAMPLES=300] [DURATION=10] [RUNS=2000] [DATA=HumanEval.jsonl.gz]
#	[OF=another/build]
.PHONY: bench

FLOOR := $(B)/tests/floor
FLOOR_OBJECTS := $(call bare_objects,tests/bench/floor.c daemon/host/cgroup.c \
	daemon/host/cgroup_tree.c)

bench: bench-packages runtimes
	@$(MAKE) --no-print-directory --silent all $(FLOOR) $(FLOOR).so
	@set -f; SNIP_TEST_BUILD='$(or $(OF),$(B))' PYTHONPATH=tests/support \
		/usr/bin/python3 tests/bench/bench.py \
		$(if $(SAMPLES),--samples '$(SAMPLES)') $(if $(DURATION),--duration '$(DURATION)') \
		$(if $(RUNS),--runs '$(RUNS)') $(if $(DATA),--data '$(DATA)') $(ROWS)

test-deps: $(FLOOR) $(FLOOR).so
bench check: export SNIP_TEST_FLOOR = $(FLOOR)

$(FLOOR): $(call bare_objects,tests/bench/floor_main.c) $(FLOOR_OBJECTS) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -pie $^ -lseccomp -o $@

$(FLOOR).so: $(FLOOR_OBJECTS) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -lseccomp -o $@
