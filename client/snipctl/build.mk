SNIPCTL_SOURCES := $(wildcard client/snipctl/*.c client/mcp/*.c) daemon/policy/spelling.c

all: $(B)/snipctl

# These are linked in, as few commands need them and every command would pay to load them.
$(B)/snipctl: $(call objects,$(SNIPCTL_SOURCES)) $(CLIENT) $(BASE)
	$(LINK) $(SANITIZERS) -pie $^ $(call rather_static,cmark) $(PATCH_LIBS) $(BASE_LIBS) -o $@
