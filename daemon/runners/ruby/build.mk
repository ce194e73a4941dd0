RUBY_RUNNER := $(patsubst daemon/runners/%,$(B)/lib/%,$(wildcard daemon/runners/ruby/*.rb))

all: $(RUBY_RUNNER)

$(RUBY_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
