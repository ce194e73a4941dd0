JAVA_RUNNER := $(call placed,java,daemon/runners/java/*.sh daemon/runners/java/*.java)

all: $(JAVA_RUNNER) $(B)/lib/java/libjvm.so

$(JAVA_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@

$(B)/lib/java/libjvm.so: $(call bare_objects,daemon/runners/java/jvm.c)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@
