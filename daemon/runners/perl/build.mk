PERL_RUNNER := $(call placed,perl,daemon/runners/perl/*.pm)

all: $(PERL_RUNNER)

$(PERL_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
