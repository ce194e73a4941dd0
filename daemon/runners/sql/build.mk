# The libraries that are preloaded into a shell find the engine's functions there.
sql_objects = $(call bare_objects,$(patsubst %,daemon/runners/sql/%.c,$(1)))
SQL_SHARED := $(call sql_objects,script result layout) $(JOB)
SQL_SESSION := $(call sql_objects,session) $(CALL)
SQL_LIBRARIES := $(patsubst %,$(B)/lib/snip-%.so,sqlite postgres wal)
SQL_LIBS := $(filter-out -lcjson,$(BASE_LIBS))

all: $(SQL_LIBRARIES) $(B)/lib/snip-duckdb

$(B)/lib/snip-sqlite.so: $(call sql_objects,sqlite sqlite_input sqlite_session wal shell) \
	$(SQL_SESSION) $(SQL_SHARED)
# A shell that lacks those functions must get far enough to be told so.
$(call sql_objects,sqlite sqlite_input sqlite_session wal): DEFINES += \
	-DSQLITE_API='__attribute__((weak))'
$(B)/lib/snip-postgres.so: $(call sql_objects,postgres shell) $(SQL_SHARED)
$(B)/lib/snip-wal.so: $(call sql_objects,wal_library wal) $(BARE_BASE)
$(B)/lib/snip-wal.so: SQL_LIBS := -Wl,--no-as-needed -lsqlite3

$(SQL_LIBRARIES): daemon/runners/sql/exports.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--version-script=daemon/runners/sql/exports.map $(filter %.o %.a,$^) \
		$(SQL_LIBS) -o $@

$(B)/lib/snip-duckdb: $(call sql_objects,duckdb duckdb_api duckdb_rows duckdb_spill split) \
	$(SQL_SESSION) $(SQL_SHARED)
	@mkdir -p $(@D)
	$(LINK) -pie -Wl,--export-dynamic-symbol=open,--export-dynamic-symbol=remove $^ \
		$(SQL_LIBS) -o $@
