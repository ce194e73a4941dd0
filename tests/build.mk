# `make test` sets the machine up and tests both builds. `make check` tests one build as it stands.
.PHONY: test check test-deps test-units

UNITS := $(patsubst tests/unit/%.c,$(B)/tests/unit/%,$(wildcard tests/unit/*.c))
# What to hand pytest: files, or options such as -k.
TESTS :=
# These judge what is shipped, which the sanitized build is not.
UNSANITIZED := $(if $(SANITIZE),--ignore-glob 'tests/install/test_install*.py' \
	--ignore tests/daemon/test_footprint.py)

test: test-packages runtimes
	$(MAKE) --no-print-directory check
	$(MAKE) --no-print-directory check SANITIZE=1

# A background job ignores SIGINT, and the bare interpreters that tests compare with would too.
check: all test-deps test-units
	env --default-signal SNIP_TEST_BUILD=$(B) /usr/bin/python3 -m pytest -p tests.setup.no_skips \
		$(UNSANITIZED) $(TESTS)

test-units: $(UNITS)
	@for unit in $^; do \
		$$unit >$$unit.log 2>&1; status=$$?; cat $$unit.log; \
		[ $$status = 0 ] && ! grep -q '^\[ *SKIPPED' $$unit.log || exit 1; \
	done

$(UNITS): $(B)/tests/unit/%: $(B)/obj/tests/unit/%.o $(UNIT_OBJECTS) $(BASE)
	@mkdir -p $(@D)
	$(LINK) $(SANITIZERS) $^ $(UNIT_LIBS) $(BASE_LIBS) -lcmocka -o $@
