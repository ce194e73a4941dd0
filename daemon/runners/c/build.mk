C_RUNNER := $(call placed,c,daemon/runners/c/*.sh)

all: $(C_RUNNER) $(B)/lib/c/unbuffer.o

$(C_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

# It is linked into callers' programs, by whatever compiler policy names, so it takes no CFLAGS.
$(B)/lib/c/unbuffer.o: daemon/runners/c/unbuffer.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -fPIC -c $< -o $@
