# The real clients that the agent tests drive, the libraries' packages, and their type checks.
AGENT_MODULES := build/agents/node_modules
HOST_MODULES := build/hosts/node_modules
NPM_INSTALL = npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error
AGENT_TSC := $(AGENT_MODULES)/.bin/tsc --typeRoots $(AGENT_MODULES)/@types
.PHONY: lint-agents test-hosts check-hosts

test-deps: $(AGENT_MODULES) packages
lint: lint-agents

# Not `npm ci`, as the lock names only the Linux builds of OpenCode. Its own script picks among them.
$(AGENT_MODULES): tests/clients/package.json tests/clients/package-lock.json
	install -D -m 644 -t $(@D) $^
	$(NPM_INSTALL) --omit dev
	node $@/opencode-ai/postinstall.mjs
	touch $@

# Claude Code and Codex are large, so they are apart, and only `make test-hosts` fetches them.
$(HOST_MODULES): tests/clients/package.json tests/clients/package-lock.json
	install -D -m 644 -t $(@D) $^
	$(NPM_INSTALL) --include dev
	node $@/@anthropic-ai/claude-code/install.cjs
	touch $@

test-hosts: test-packages runtimes
	+$(MAKE_AT_ONCE) check-hosts

# Three of the tests mostly wait.
check-hosts: all $(AGENT_MODULES) $(HOST_MODULES)
	$(PYTEST) $(if $(filter-out 1,$(JOBS)),--numprocesses 4) tests/clients/hosts $(TESTS)

# The tool is checked from beside the modules, where it finds OpenCode's types.
lint-agents: $(AGENT_MODULES) | lint-packages
	/usr/bin/mypy --enable-incomplete-feature=Unpack --python-version 3.9 client/python/snipd
	$(AGENT_TSC) --project client/typescript --noEmit
	cp client/opencode/repl.ts build/agents/
	$(AGENT_TSC) --noEmit --strict --skipLibCheck --target es2022 --module nodenext --types node \
		build/agents/repl.ts
