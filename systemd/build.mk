# Manuals, installation and the Debian package. snipd finds its parts relative to its own
# executable, so only the units depend on PREFIX.
.PHONY: man install uninstall deb lint-deb

MANUALS := $(shell find client daemon policy systemd -name '*.[1578].md')
MAN_PAGES := $(addprefix $(B)/man/,$(notdir $(MANUALS:.md=)))
DEB := $(B)/deb/snipd_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
INSTALL_FILES = B='$(B)' PYTHON='$(PYTHON)' PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' \
	systemd/install-files

man: $(MAN_PAGES)

# A manual's first line is its title, which a man page has in its header instead.
vpath %.md $(sort $(dir $(MANUALS)))
$(B)/man/%: %.md systemd/man.sed Makefile
	@mkdir -p $(@D)
	sed -e 1d -e 's/^##/#/' $< | lowdown -s -Tman --out-no-smarty --parse-no-metadata \
		--parse-no-super --parse-no-autolink -M title=$(basename $*) \
		-M section=$(subst .,,$(suffix $*)) -M source='snipd $(VERSION)' -o $@
	sed -i -f systemd/man.sed $@

install: all man
	@$(INSTALL_FILES) install $(MANUALS)

uninstall:
	@$(INSTALL_FILES) uninstall $(MANUALS)

deb: build-packages
	@$(MAKE) --no-print-directory $(DEB)

$(DEB): all man
	@systemd/debian/make-deb $@ $(VERSION) $(B) $(MANUALS)

# The project states no licence, so the package has no copyright file.
lint: lint-deb
lint-deb: lint-packages
	$(if $(filter systemd/%,$(LINTED)),@$(MAKE) --no-print-directory --silent $(DEB) && \
		lintian --allow-root --fail-on error --suppress-tags no-copyright-file $(DEB))
