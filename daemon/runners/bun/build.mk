BUN_RUNNER := $(addprefix $(B)/lib/bun/,park.js neighbours.js output.js entry.ts rehearsal.ts \
	syntax.js bunfig.toml)
BUN_SESSION := $(call placed,session,daemon/runners/bun/session/*.js)

all: $(BUN_RUNNER) $(BUN_SESSION)

$(BUN_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(BUN_SESSION): $(B)/lib/session/%: daemon/runners/bun/session/%
	install -D -m 644 $< $@
