INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4 2>/dev/null))

all: $(B)/lib/pure/lua

$(B)/lib/pure/lua: $(call bare_objects,$(wildcard daemon/runners/lua/*.c)) $(WALL) $(JOB)
	@mkdir -p $(@D)
	$(LINK) -pie $^ $(BASE_LIBS) $(shell pkg-config --libs lua5.4) -o $@
