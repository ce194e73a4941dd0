#include "runners/sql/shell.h"

#include <dlfcn.h>
#include <link.h>
#include <regex.h>
#include <sys/stat.h>

#define MAX_INCLUDE_DEPTH 16

bool shell_imports(const char *name)
{
	struct link_map *program = NULL;
	uintptr_t names = 0;
	size_t size = 0;

	if (dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program) < 0)
		return false;
	for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_STRTAB)
			names = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_STRSZ)
			size = entry->d_un.d_val;
	}
	if (!names)
		return false;
	/* The loader makes this an address only where the section is writable. */
	if (names < program->l_addr)
		names += program->l_addr;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): ELF keeps addresses as numbers */
	return memmem((void *)names, size, name, strlen(name) + 1) && dlsym(RTLD_NEXT, name);
}

void shell_unsupported(const char *lacks)
{
	char command[64], version[64] = "";

	job_set_variable("LD_PRELOAD");
	/* NOLINTNEXTLINE(cert-env33-c): only our own pid goes into the command */
	FILE *answer = popen(FORMAT(command, "/proc/%d/exe --version", getpid()), "re");
	if (answer) {
		/* Either "3.40.1 DATE HASH", or "psql (PostgreSQL) 15.8". */
		while (fscanf(answer, "%63s", version) == 1 && !strchr(version, '.'))
			;
		pclose(answer);
	}
	job_unsupported(program_invocation_short_name, version, lacks);
}

void shell_require(const char *const *names)
{
	for (; *names; names++)
		if (!shell_imports(*names))
			shell_unsupported(format("a call of %s in a shared library", *names));
}

int shell_run(main_function *shell, char **argv, const char *const *more)
{
	auto_buffer struct buffer all = { 0 };

	for (; *argv; argv++)
		buffer_add(&all, argv, sizeof(*argv));
	for (; *more; more++)
		if (**more)
			buffer_add(&all, more, sizeof(*more));
	int count = (int)(all.size / sizeof(*argv));
	buffer_add(&all, more, sizeof(*more));
	return shell(count, (char **)all.data, environ);
}

struct patterns {
	regex_t layout, harmless, include;
};

static bool is_file(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISREG(st.st_mode);
}

/* The file that `line` includes, without its quotes. Or NULL. */
static char *included_by(const regex_t *include, const char *line)
{
	regmatch_t groups[8];

	if (regexec(include, line, COUNT(groups), groups, 0))
		return NULL;
	regmatch_t name = groups[include->re_nsub];
	int quotes = line[name.rm_so] == '"' || line[name.rm_so] == '\'';

	return format("%.*s", (int)(name.rm_eo - name.rm_so) - 2 * quotes,
		      line + name.rm_so + quotes);
}

/* What cannot be read ahead, as a pipe cannot, may hold anything. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_INCLUDE_DEPTH bounds it */
static bool file_lays_out(const struct patterns *patterns, const char *path, unsigned depth)
{
	FILE *file = depth <= MAX_INCLUDE_DEPTH && is_file(path) ? fopen(path, "re") : NULL;
	auto_free char *line = NULL;
	bool found = false;

	if (!file)
		return true;
	for (size_t size = 0; !found && getline(&line, &size, file) > 0;) {
		auto_free char *name = included_by(&patterns->include, line);

		found = !regexec(&patterns->layout, line, 0, NULL, 0) &&
			regexec(&patterns->harmless, line, 0, NULL, 0);
		if (found || !name)
			continue;
		/* psql's \ir starts from the file that has it. */
		auto_free char *beside = format("%.*s%s", (int)(basename(path) - path), path, name);
		bool is_beside = !same(beside, name) && is_file(beside);

		found = (is_beside && file_lays_out(patterns, beside, depth + 1)) ||
			((!is_beside || is_file(name)) && file_lays_out(patterns, name, depth + 1));
	}
	(void)fclose(file);
	return found;
}

bool shell_lays_out(const struct script *script, const char *layout, const char *harmless,
		    const char *include)
{
	struct patterns patterns;

	if (regcomp(&patterns.layout, layout, REG_EXTENDED | REG_NOSUB) ||
	    regcomp(&patterns.harmless, harmless ?: "^$", REG_EXTENDED | REG_NOSUB) ||
	    regcomp(&patterns.include, include, REG_EXTENDED))
		script_fail("cannot compile the pattern %s", layout);
	bool found = file_lays_out(&patterns, script->file, 0);

	regfree(&patterns.layout);
	regfree(&patterns.harmless);
	regfree(&patterns.include);
	return found;
}

static main_function *shell_main;

static int enter_engine(int argc, char **argv, char **envp UNUSED)
{
	return engine_main(shell_main, argc, argv);
}

typedef int libc_start(main_function *, int, char **, void *, void *, void *, void *);

libc_start __libc_start_main;

int __libc_start_main(main_function *shell, int argc, char **argv, void *init, void *fini,
		      void *loader_fini, void *stack)
{
	shell_main = shell;
	return ((libc_start *)dlsym(RTLD_NEXT, __func__))(enter_engine, argc, argv, init, fini,
							  loader_fini, stack);
}
