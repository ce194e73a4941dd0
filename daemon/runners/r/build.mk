R_RUNNER := $(call placed,r,daemon/runners/r/*.R)

all: $(R_RUNNER)

$(R_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
