# $(B)/lib is /snip/lib inside a sandbox. Policy files name its paths, so they do not follow the
# sources': session/ and pure/ there hold files of several languages.
JOB := $(call bare_objects,daemon/runners/common/job.c) $(BARE_BASE)
VARIABLES := $(call bare_objects,daemon/runners/common/variables.c)
CALL := $(call bare_objects,daemon/runners/common/call.c)
VENV := $(call bare_objects,daemon/runners/project/venv.c)
PROJECT := $(call bare_objects,daemon/runners/project/shell.c) $(VENV)
WALL := $(call bare_objects,daemon/runners/common/wall.c)

# $(call placed,FOLDER,SOURCES) names the sources' copies in /snip/lib/FOLDER.
placed = $(addprefix $(B)/lib/$(1)/,$(notdir $(wildcard $(2))))
