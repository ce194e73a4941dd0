# Setting up a machine, the demo, and the linters.
LINTERS := lint-format lint-c lint-layers lint-python lint-js lint-other
PURPOSES := build demo test programs lint fuzz guest bench root pod
.PHONY: $(PURPOSES:=-packages) runtimes demo lint $(LINTERS)

# PURPOSE-packages installs the build's lists, and those named *.PURPOSE.
$(PURPOSES:=-packages): %-packages:
	@tests/setup/install-packages tests/setup/packages/*.build tests/setup/packages/*.$*

# A filter for a list of packages, which keeps those that this machine has.
ONLY_INSTALLED := xargs dpkg-query --show -f '$${db:Status-Status} $${Package}\n' 2>/dev/null | \
	sed -n 's/^installed //p'

lint-packages bench-packages: test-packages
demo-packages: build-packages

runtimes: build-packages
	@systemd/snipd-install-runtimes

# The flags for the build depend on what is installed, so a second make reads them afresh.
demo: runtimes demo-packages
	+@$(MAKE_AT_ONCE) --silent all
	$(B)/snipd -- tests/setup/demo $(B)/snipctl

# `make lint FILES='daemon/base tests/support/harness.py'` checks only those files and folders.
# A build.mk adds to LINT_CFLAGS what its C needs, and to LINT_NO_TYPES what it type-checks itself.
FILES := .ci client daemon policy systemd tests
LINTED = $(shell find $(FILES) -name node_modules -prune -o -type f -print | sort)
LINTED_JS = $(filter %.js %.cjs %.mjs %.ts %.mts,$(LINTED))
LINTED_SHELL = $(sort $(filter %.sh %.bash,$(LINTED)) \
	$(shell awk 'FNR == 1 && /^.!.*[ \/](ba)?sh$$/ { print FILENAME }' $(LINTED) </dev/null))
TYPED = $(filter-out tests/% $(LINT_NO_TYPES),$(LINTED))
LINT_NO_TYPES += client/python/% client/typescript/% client/opencode/%
JS_TOOLS := build/lint/node_modules

# $(call on,FILES,COMMAND) runs COMMAND on FILES, if there are any.
on = $(if $(strip $(1)),@echo '$(notdir $(firstword $(2))): $(words $(1)) files'; $(2) $(1))

lint: $(LINTERS)
$(LINTERS): lint-packages

lint-format:
	$(call on,$(filter %.c %.h,$(LINTED)),clang-format --dry-run --Werror)

lint-c:
	@printf '%s\n' $(filter %.c,$(LINTED)) | xargs -r -P "$$(nproc)" -I {} clang-tidy --quiet {} -- \
		-std=gnu11 $(DEFINES) $(INCLUDES) $$(pkg-config --cflags libnl-3.0) $(LINT_CFLAGS) \
		-fno-caret-diagnostics

lint-layers: $(call objects,$(wildcard $(patsubst %,daemon/%/*.c,monitor host policy sandbox wire \
		builder front init)))
	@/usr/bin/python3 tests/setup/layers.py $(B)/obj

lint-python:
	$(call on,$(filter %.py,$(LINTED)),/usr/bin/flake8)
	$(call on,$(filter %.py,$(TYPED)),/usr/bin/mypy)

lint-js: $(JS_TOOLS)
	$(call on,$(LINTED_JS),$(JS_TOOLS)/.bin/eslint --config .eslint.config.cjs --max-warnings 0)
	$(call on,$(filter $(TYPED),$(LINTED_JS)),$(JS_TOOLS)/.bin/tsc --noEmit \
		--strict --allowJs --checkJs --skipLibCheck --target es2022 --lib es2023 \
		--module nodenext --moduleDetection force --allowImportingTsExtensions \
		--typeRoots $(JS_TOOLS)/@types --types node)

lint-other:
	$(call on,$(filter %.rb,$(LINTED)),rubocop --cache false --format emacs)
	$(call on,$(filter %.lua,$(LINTED)),luacheck --quiet)
	$(call on,$(LINTED_SHELL),shellcheck)

$(JS_TOOLS): tests/setup/package.json | lint-packages
	install -D -m 644 $< $(@D)/package.json
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error
	touch $@
