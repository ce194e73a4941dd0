BUN_RUNNER := $(addprefix $(B)/lib/bun/,park.js output.js entry.ts bunfig.toml)

all: $(BUN_RUNNER)

$(BUN_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
