SNIPCTL_SOURCES := $(wildcard client/snipctl/*.c client/mcp/*.c)

all: $(B)/snipctl

# cmark is linked in, as one command needs it and every command would pay to load it.
$(B)/snipctl: $(call objects,$(SNIPCTL_SOURCES)) $(CLIENT) $(BASE)
	$(LINK) $(SANITIZERS) -pie $^ $(call rather_static,cmark) $(BASE_LIBS) -o $@
