PYTHON ?= /usr/bin/python3
PYTHON_RUNNER := $(call placed,python,daemon/runners/python/s*.py)
PYTHON_SESSION := $(call placed,session,daemon/runners/python/session/*.py)
FONT_MANAGER := $(wildcard /usr/lib/python3*/*-packages/matplotlib/font_manager.py)

all: $(PYTHON_RUNNER) $(PYTHON_SESSION) $(B)/lib/python/template.py $(B)/lib/session/copy.so \
	$(if $(FONT_MANAGER),$(B)/lib/python/fonts)

# The byte code carries no time stamp, so it stays valid when it is installed.
$(PYTHON_RUNNER): $(B)/lib/%: daemon/runners/%
	install -D -m 644 $< $@
	$(PYTHON) -m compileall -q -f --invalidation-mode unchecked-hash -d /snip/lib/python $@

$(PYTHON_SESSION): $(B)/lib/%: daemon/runners/python/%
	install -D -m 644 $< $@
	$(PYTHON) -m compileall -q -f --invalidation-mode unchecked-hash -d /snip/lib/session $@

$(B)/lib/session/copy.so: $(call bare_objects,daemon/runners/python/session/copy.c) $(BARE_BASE)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

$(B)/lib/python/template.py: daemon/runners/python/template.py
	install -D -m 644 $< $@

# matplotlib's list of the system's fonts, which it would otherwise make in every run.
$(B)/lib/python/fonts: $(FONT_MANAGER)
	rm -rf $@ && mkdir -p $@
	env -i PATH=/usr/bin HOME=/nonexistent MPLCONFIGDIR=$@ $(PYTHON) -c 'import matplotlib.font_manager'
