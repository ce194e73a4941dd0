# make fuzz [TARGETS='request proxy'] [MINUTES=10]. The short form is seeded, and counts inputs.
.PHONY: fuzz fuzz-short

TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
MINUTES := 10
FUZZ := build/fuzz
FUZZ_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
fuzz_objects = $(patsubst %.c,$(FUZZ)/obj/%.o,$(1))

fuzz fuzz-short: fuzz-packages
	+@$(MAKE_AT_ONCE) --silent $(TARGETS:%=$(FUZZ)/%)
	@printf '%s\n' $(TARGETS) | xargs -P $(CORES) -I {} tests/fuzz/run $(FUZZ) {} $(FUZZ_FORM)

fuzz: FUZZ_FORM = -max_total_time=$$(($(MINUTES) * 60))
fuzz-short: FUZZ_FORM = -seed=1 -runs=20000

# Unlike gcc, clang does not define that macro itself.
$(FUZZ)/obj/%.o: %.c Makefile $(HOP_CHOICE)
	@mkdir -p $(@D)
	clang -std=gnu11 $(DEFINES) $(INCLUDES) -O1 -g -MMD -MP -fsanitize=fuzzer-no-link \
		$(FUZZ_SANITIZERS) -D__SANITIZE_ADDRESS__ -c $< -o $@

$(TARGETS:%=$(FUZZ)/%): $(FUZZ)/%: $(call fuzz_objects,tests/fuzz/targets/%.c $(BASE_SOURCES))
	clang -fsanitize=fuzzer $(FUZZ_SANITIZERS) $(FUZZ_LINK) $^ \
		$(MONITOR_LIBS) -lmd -lz $(HOP_LIBS) $(BASE_LIBS) -o $@

$(FUZZ)/request $(FUZZ)/frames $(FUZZ)/steps: $(call fuzz_objects,tests/fuzz/front.c \
	$(filter-out %/main.c %/link.c $(JAIL_SOURCES),$(FRONT_SOURCES)))
$(FUZZ)/ask $(FUZZ)/policy: $(call fuzz_objects,$(POLICY_SOURCES))
$(FUZZ)/mcp: $(call fuzz_objects,$(filter-out %/server.c,$(wildcard client/mcp/*.c)) \
	$(CLIENT_SOURCES) daemon/policy/spelling.c)
$(FUZZ)/mcp: FUZZ_LINK := $(foreach each,open close send next pump,-Wl,--wrap=connection_$(each)) -lcmark
$(FUZZ)/gateway: $(call fuzz_objects,$(addprefix client/http/,routes.c exchange.c exec.c) \
	$(wildcard client/http/fusion/*.c) $(addprefix client/lib/,limits.c prometheus.c reply.c))
$(FUZZ)/patch: $(call fuzz_objects,client/lib/patch.c client/lib/hunks.c)
$(FUZZ)/proxy: $(call fuzz_objects,$(HOP_SOURCES) daemon/policy/hosts.c)

-include $(shell find $(FUZZ)/obj -name '*.d' 2>/dev/null)
