# The real clients that the agent tests drive, the libraries' packages, and their type checks.
AGENT_MODULES := build/agents/node_modules
AGENT_TSC := $(AGENT_MODULES)/.bin/tsc --typeRoots $(AGENT_MODULES)/@types
.PHONY: lint-agents

test-deps: $(AGENT_MODULES) packages
lint: lint-agents

# Not `npm ci`, as the lock names only the Linux builds of OpenCode. Its own script picks among them.
$(AGENT_MODULES): tests/clients/package.json tests/clients/package-lock.json
	install -D -m 644 -t $(@D) $^
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error
	node $@/opencode-ai/postinstall.mjs
	touch $@

# The tool is checked from beside the modules, where it finds OpenCode's types.
lint-agents: $(AGENT_MODULES) | lint-packages
	/usr/bin/mypy --enable-incomplete-feature=Unpack --python-version 3.9 client/python/snipd
	$(AGENT_TSC) --project client/typescript --noEmit
	cp client/opencode/repl.ts build/agents/
	$(AGENT_TSC) --noEmit --strict --skipLibCheck --target es2022 --module nodenext --types node \
		build/agents/repl.ts
