RUST_RUNNER := $(call placed,rust,daemon/runners/rust/*.sh)

all: $(RUST_RUNNER)

$(RUST_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
