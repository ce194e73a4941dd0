# Each library is preloaded into an engine's shell, and finds the engine's functions there.
sql_objects = $(call bare_objects,$(patsubst %,daemon/runners/sql/%.c,$(1)))
SQL_SHARED := $(call sql_objects,engine result layout)
SQL_LIBRARIES := $(patsubst %,$(B)/lib/snip-%.so,sqlite wal)

all: $(SQL_LIBRARIES)

$(B)/lib/snip-sqlite.so: $(call sql_objects,sqlite wal) $(SQL_SHARED)
$(B)/lib/snip-wal.so: $(call sql_objects,wal_library wal)
$(B)/lib/snip-wal.so: SQL_LIBS := -lsqlite3

$(SQL_LIBRARIES): daemon/runners/sql/exports.map $(JOB)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/sql/exports.map $(filter %.o,$^) \
		$(BARE_BASE) $(SQL_LIBS) -lunistring -lresolv -o $@
