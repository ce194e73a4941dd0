GO_RUNNER := $(call placed,go,daemon/runners/go/*.sh)

all: $(GO_RUNNER)

$(GO_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
