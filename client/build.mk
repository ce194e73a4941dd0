# $(CLIENT) is what snipctl shares with the other clients: link it before $(BASE).
CLIENT_SOURCES := client/advice.c client/connection.c client/reply.c
CLIENT := $(B)/obj/client.a

all: $(CLIENT)

$(CLIENT): $(call objects,$(CLIENT_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^
