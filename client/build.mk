# $(CLIENT) is what snipctl, its MCP server and snip-http share: link it before $(BASE).
CLIENT_SOURCES := $(wildcard client/lib/*.c)
CLIENT := $(B)/obj/client.a

$(CLIENT): $(call objects,$(CLIENT_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^
