# $(CLIENT) is what snipctl shares with the other clients: link it before $(BASE).
CLIENT_SOURCES := client/advice.c client/connection.c client/reply.c
CLIENT := $(B)/obj/client.a
SNIPCTL_SOURCES := $(filter-out $(CLIENT_SOURCES),$(wildcard client/*.c client/mcp/*.c))

all: $(B)/snipctl

$(CLIENT): $(call objects,$(CLIENT_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

# cmark is linked in, as one command needs it and every command would pay to load it.
$(B)/snipctl: $(call objects,$(SNIPCTL_SOURCES)) $(CLIENT) $(BASE)
	$(LINK) $(SANITIZERS) -pie $^ -l:libcmark.a $(BASE_LIBS) -o $@
