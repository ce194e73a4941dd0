#include "runners/sql/shell.h"

#include <dlfcn.h>
#include <link.h>
#include <regex.h>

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

bool shell_finds_line(const struct script *script, const char *pattern, const char *except)
{
	regex_t wanted, unwanted;
	bool found = false;

	if (regcomp(&wanted, pattern, REG_EXTENDED | REG_NOSUB) ||
	    regcomp(&unwanted, except ?: "^$", REG_EXTENDED | REG_NOSUB))
		script_fail("cannot compile the pattern %s", pattern);
	auto_free char *copy = must(strdup(script->text.data));
	for (char *rest = copy, *line; !found && (line = strsep(&rest, "\n"));)
		found = !regexec(&wanted, line, 0, NULL, 0) && regexec(&unwanted, line, 0, NULL, 0);
	regfree(&wanted);
	regfree(&unwanted);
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
