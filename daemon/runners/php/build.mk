PHP_RUNNER := $(call placed,php,daemon/runners/php/*.php daemon/runners/php/*.ini)

all: $(PHP_RUNNER)

$(PHP_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
