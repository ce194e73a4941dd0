FUSION_DRIVERS := $(call placed,fusion,daemon/runners/fusion/*.py)

all: $(FUSION_DRIVERS)

$(FUSION_DRIVERS): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
