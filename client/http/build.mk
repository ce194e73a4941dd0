all: $(B)/snip-http

$(B)/snip-http: $(call objects,$(wildcard client/http/*.c client/http/fusion/*.c)) $(CLIENT) $(BASE)
	$(LINK) $(SANITIZERS) $^ $(BASE_LIBS) -lmicrohttpd -lnettle -lsystemd -o $@
