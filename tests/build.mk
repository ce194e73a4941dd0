# `make test` sets the machine up, and `make check` tests a build as it stands. See README.md.
.PHONY: test test-sanitized check test-deps test-units

CORES := $(shell nproc)
UNITS := $(patsubst tests/unit/%.c,$(B)/tests/unit/%,$(wildcard tests/unit/*.c))
# What to hand pytest: files, or options such as -k.
TESTS :=
# A worker takes a file at a time and is slow to start, so a few tests are quicker without any.
FEW_TESTS = $(filter -k%,$(TESTS))$(findstring ::,$(TESTS))$(filter 1,$(words $(filter %.py,$(TESTS))))
# Tests also wait, so one more than there are cores keeps those busy.
JOBS = $(if $(FEW_TESTS),1,$(shell echo $$(($(CORES) < 8 ? $(CORES) + 1 : 8))))

# These judge what is shipped, which the sanitized build is not.
UNSANITIZED := --ignore tests/install --ignore tests/daemon/test_footprint.py
# These exercise runners or other people's programs, which are never sanitized.
UNSANITIZED += $(addprefix --one-case=tests/,languages sql sessions/test_session_ \
	sessions/test_going_back network/test_network_packages) \
	$(if $(filter 1,$(ALL)),,-m 'not large' --ignore tests/sessions/test_going_back_model.py \
	--ignore tests/clients/test_opencode.py --ignore-glob 'tests/clients/test_libraries_*')

# A background job ignores SIGINT, and the bare interpreters that tests compare with would too.
PYTEST = env --default-signal SNIP_TEST_BUILD=$(B) /usr/bin/python3 -m pytest \
	-p tests.setup.no_skips $(if $(SEED),--seed='$(SEED)') $(if $(filter 1,$(ALL)),--all)
# Builds on every core, unless the user has said how many jobs to run.
MAKE_AT_ONCE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(CORES))

test: test-packages runtimes
	+$(MAKE_AT_ONCE) check

test-sanitized: test-packages runtimes
	+$(MAKE_AT_ONCE) check SANITIZE=1

check: all test-deps test-units
	$(PYTEST) $(if $(filter-out 1,$(JOBS)),--numprocesses $(JOBS) --dist loadfile) \
		$(if $(SANITIZE),$(UNSANITIZED)) $(TESTS)

test-units: $(UNITS)
	@for unit in $^; do \
		$$unit >$$unit.log 2>&1; status=$$?; cat $$unit.log; \
		[ $$status = 0 ] && ! grep -q '^\[ *SKIPPED' $$unit.log || exit 1; \
	done

$(UNITS): $(B)/tests/unit/%: $(B)/obj/tests/unit/%.o $(UNIT_OBJECTS) $(BASE)
	@mkdir -p $(@D)
	$(LINK) $(SANITIZERS) $^ $(UNIT_LIBS) $(BASE_LIBS) -lcmocka -o $@
