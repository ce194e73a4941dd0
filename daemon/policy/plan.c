#include "policy/plan.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#include "base/paths.h"
#include "wire/plan.h"
#include "wire/proxy.h"

/* On a hybrid host each fork counts as its template's task until it has joined its own cgroups. */
#define MOST_PENDING_FORKS 4096

/* An item is SOURCE or SOURCE:TARGET. Returns the source, which the caller frees. */
static char *split_mount(const struct item *item, const char **target)
{
	const char *colon = strstr(item->text, ":/");

	*target = colon ? colon + 1 : item->text;
	return must(strndup(item->text, colon ? (size_t)(colon - item->text) : SIZE_MAX));
}

static void add_mounts(struct buffer *rows, const struct value *values, const char *lib_dir)
{
	const char *target;

	row_add(rows, PLAN_MOUNT, lib_dir, LIB_DIR);
	row_add(rows, PLAN_ROOT, values[KEY_ROOT].text);
	FOR_EACH_ITEM(item, &values[KEY_SYSTEM]) {
		auto_free char *pattern = split_mount(item, &target);
		const struct item *first = values[KEY_SYSTEM].items;

		/* A mount upon another would cost each sandbox a root of its own. */
		while (!same(first->text, item->text))
			first++;
		if (first == item)
			row_add(rows, PLAN_SYSTEM, pattern, target == item->text ? "" : target);
	}
	FOR_EACH_ITEM(item, &values[KEY_MOUNTS]) {
		auto_free char *source = split_mount(item, &target);

		row_add(rows, PLAN_MOUNT, source, target);
	}
}

static void add_variable(struct buffer *rows, const char *name, const char *value)
{
	auto_free char *variable = format("%s=%s", name, value);

	row_add(rows, PLAN_VARIABLE, variable);
}

static void add_environment(struct buffer *rows, const struct value *values, const char *library)
{
	/* Left alone, these libraries start a thread for each of the host's cores. */
	static const char *const pools[] = { "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
					     "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
					     "GOMAXPROCS" };
	static const char *const proxy[] = { "http_proxy=" PROXY_URL,
					     "HTTP_PROXY=" PROXY_URL,
					     "https_proxy=" PROXY_URL,
					     "HTTPS_PROXY=" PROXY_URL,
					     "no_proxy=localhost,127.0.0.1,::1",
					     "NO_PROXY=localhost,127.0.0.1,::1" };
	auto_buffer struct buffer path = { 0 };
	const char *preloaded = "";

	FOR_EACH_ITEM(dir, &values[KEY_SEARCH_PATH])
		buffer_printf(&path, "%s%s", path.size ? ":" : "", dir->text);
	add_variable(rows, "PATH", path.size ? path.data : "");
	add_variable(rows, "HOME", "/snip/home");
	add_variable(rows, "USER", "snip");
	add_variable(rows, "LOGNAME", "snip");
	add_variable(rows, "SNIP_FILES", FILES_DIR);
	for (size_t i = 0; i < COUNT(pools); i++)
		add_variable(rows, pools[i], DECIMAL(howmany(values[KEY_CPUS].number, 1000)));
	for (size_t i = 0; values[KEY_ALLOW_HOSTS].rule && i < COUNT(proxy); i++)
		row_add(rows, PLAN_VARIABLE, proxy[i]);
	FOR_EACH_ITEM(variable, &values[KEY_ENV]) {
		row_add(rows, PLAN_VARIABLE, variable->text);
		if (starts_with(variable->text, "LD_PRELOAD="))
			preloaded = variable->text + strlen("LD_PRELOAD=");
	}
	auto_free char *libraries = format(LIB_DIR "/%s %s", library ?: "", preloaded);
	if (library)
		add_variable(rows, "LD_PRELOAD", libraries);
}

static void add_argument(struct buffer *rows, const struct profile *profile, const char *word)
{
	auto_buffer struct buffer expanded = { 0 };

	while (*word) {
		bool file = starts_with(word, "{file}"),
		     mark = file || starts_with(word, "{program}");

		if (mark)
			buffer_printf(&expanded, CODE_DIR "/%s",
				      file ? profile->code_file : "main");
		else
			buffer_add(&expanded, word, 1);
		word += mark ? strcspn(word, "}") + 1 : 1;
	}
	row_add(rows, PLAN_ARGUMENT, expanded.data);
}

/* The first arguments of snip-prepare: all that may change what a compiler makes. */
static void add_watched(struct buffer *rows, const struct value *values)
{
	const char *target;

	row_add(rows, PLAN_STARTER, LIB_DIR "/snip-prepare");
	row_add(rows, PLAN_ARGUMENT, LIB_DIR);
	row_add(rows, PLAN_ARGUMENT, "/etc/alternatives");
	FOR_EACH_ITEM(pattern, &values[values[KEY_WATCH].count ? KEY_WATCH : KEY_SYSTEM]) {
		free(split_mount(pattern, &target));
		row_add(rows, PLAN_ARGUMENT, target);
	}
	FOR_EACH_ITEM(dir, &values[KEY_SEARCH_PATH])
		row_add(rows, PLAN_ARGUMENT, dir->text);
	FOR_EACH_ITEM(item, &values[KEY_MOUNTS]) {
		free(split_mount(item, &target));
		row_add(rows, PLAN_ARGUMENT, target);
	}
	row_add(rows, PLAN_ARGUMENT, "--");
}

static void add_command(struct buffer *rows, const struct profile *profile, enum key command,
			const struct section *preload)
{
	const struct value *words = &profile->values[command];
	/* It is not there until the job has come, so it can be neither looked for nor loaded. */
	bool own_program = words->count && strstr(words->items[0].text, "{program}");
	enum start start = command == KEY_COMPILE || command == KEY_SYNTAX || own_program
				   ? START_PLAIN
			   : command == KEY_COMMAND ? profile->values[KEY_START].number
						    : START_RUNNER;

	FOR_EACH_ITEM(dir, &profile->values[KEY_SEARCH_PATH])
		row_add(rows, PLAN_SEARCH, dir->text);
	if (command == KEY_PREPARE)
		add_watched(rows, profile->values);
	else if (start == START_PLAIN)
		row_add(rows, PLAN_STARTER, LIB_DIR "/snip-exec");
	FOR_EACH_ITEM(word, words)
		if (word == words->items && !own_program)
			row_add(rows, PLAN_PROGRAM, word->text);
		else
			add_argument(rows, profile, word->text);
	if (preload)
		FOR_EACH_ITEM(module, &preload->values[KEY_MODULES])
			row_add(rows, PLAN_ARGUMENT, module->text);
	add_environment(rows, profile->values,
			command == KEY_TEMPLATE  ? "snip-template.so"
			: start == START_PRELOAD ? "snip-preload.so"
						 : NULL);
}

static void flatten(struct flat_filter *flat, const struct filter *filter)
{
	if (!filter)
		return;
	memcpy(flat->code + flat->length, filter->program.filter,
	       filter->program.len * sizeof(*flat->code));
	flat->length += filter->program.len;
}

static int set_up_init(struct init_setup *setup, const struct policy *policy,
		       const struct value *values)
{
	char *next = setup->protect;

	setup->max_patch = values[KEY_MAX_PATCH].number ?: values[KEY_MAX_OUTPUT].number;
	setup->max_files = values[KEY_MAX_FILES].number;
	setup->max_files_size = values[KEY_MAX_FILES_SIZE].number;
	setup->max_report = values[KEY_MAX_OUTPUT].number + values[KEY_MAX_VALUE].number + 64 * KIB;
	memcpy(setup->named_calls, policy->named_calls, sizeof(setup->named_calls));
	FOR_EACH_ITEM(path, &values[KEY_WORKSPACE_PROTECT]) {
		if (strlen(path->text) + 2 >
		    sizeof(setup->protect) - (size_t)(next - setup->protect))
			return -E2BIG;
		next = stpcpy(next, path->text) + 1;
	}
	return 0;
}

static void set_limits(struct plan *plan, const struct value *values)
{
	plan->cgroup.memory_bytes = values[plan->template ? KEY_MAX_MEMORY : KEY_MEMORY].number;
	/* A template forks for many runs at once, so it gets more than one run's share. */
	plan->cgroup.cpu_thousandths = plan->template ? 2000 : values[KEY_CPUS].number;
	plan->cgroup.tasks = values[KEY_TASKS].number + (plan->template ? MOST_PENDING_FORKS : 0);
	plan->scratch_bytes = values[KEY_SCRATCH].number;
	plan->inotify_instances = values[KEY_INOTIFY_INSTANCES].number;
	plan->inotify_watches = values[KEY_INOTIFY_WATCHES].number;
	plan->confinement.stack_bytes = values[KEY_STACK].number;
	plan->confinement.open_files = values[KEY_OPEN_FILES].number;
	plan->confinement.pending_signals = values[KEY_PENDING_SIGNALS].number;
	plan->confinement.locked_bytes = values[KEY_LOCKED_MEMORY].number;
	plan->confinement.queue_bytes = values[KEY_MESSAGE_QUEUES].number;
}

static int seal(const char *name, const void *head, size_t head_size, const struct buffer *rest,
		int seals)
{
	auto_close int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	TRY_SYS(fd);
	TRY(write_all(fd, head, head_size));
	TRY(write_all(fd, rest->data, rest->size));
	TRY_SYS(fcntl(fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
	return take_fd(&fd);
}

int plan_make(const struct policy *policy, const struct profile *profile, enum key command,
	      const struct section *preload, const char *lib_dir)
{
	auto_free struct plan *plan = must(calloc(1, sizeof(*plan)));
	auto_buffer struct buffer rows = { 0 };

	plan->template = command == KEY_TEMPLATE;
	plan->network = profile->values[KEY_ALLOW_HOSTS].rule;
	plan->setup.wall = profile->wall;
	plan->setup.session = command == KEY_SESSION;
	plan->setup.draft = profile->values[KEY_WORKSPACE].number == ACCESS_DRAFT;
	TRY(set_up_init(&plan->setup, policy, profile->values));
	set_limits(plan, profile->values);
	flatten(&plan->confinement.filter, profile->filter);
	/* Spares the kernel working out each call's answer in advance, as init makes few. */
	plan->init_filter.code[plan->init_filter.length++] = (struct sock_filter)BPF_STMT(
		BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
	flatten(&plan->init_filter, policy->init_filter);
	flatten(&plan->wall, profile->wall);
	add_mounts(&rows, profile->values, lib_dir);
	add_command(&rows, profile, command, preload);
	plan->rows_size = rows.size;
	return seal("plan", plan, offsetof(struct plan, rows), &rows, F_SEAL_WRITE);
}

int plan_proxy(const struct profile *profile)
{
	auto_buffer struct buffer hosts = { 0 };
	struct proxy_page head = { .max_connections =
					   profile->values[KEY_NETWORK_CONNECTIONS].number,
				   .max_bytes = profile->values[KEY_NETWORK_BYTES].number };

	FOR_EACH_ITEM(host, &profile->values[KEY_ALLOW_HOSTS])
		buffer_add(&hosts, host->text, strlen(host->text) + 1);
	buffer_add(&hosts, "", 1);
	return seal("proxy", &head, offsetof(struct proxy_page, allow_hosts), &hosts, 0);
}

static bool exists_at(const char *dir, const char *path, uint64_t resolve)
{
	auto_free char *joined = format("%s%s", resolve ? "" : dir, path);
	auto_close int root = resolve ? open(dir, O_PATH | O_CLOEXEC) : -1;
	auto_close int fd = open_resolving(resolve ? root : AT_FDCWD, joined, O_PATH, resolve);

	return fd >= 0;
}

/* Looks on the host for what a sandbox would have at `path`. */
static bool visible(const struct profile *profile, const char *lib_dir, const char *path)
{
	const char *target;

	if (path_within(path, LIB_DIR))
		return exists_at(lib_dir, path + strlen(LIB_DIR), 0);
	FOR_EACH_ITEM(item, &profile->values[KEY_MOUNTS]) {
		auto_free char *source = split_mount(item, &target);

		if (path_within(path, target))
			return exists_at(source, path + strlen(target), 0);
	}
	return exists_at(profile->values[KEY_ROOT].text, path, RESOLVE_IN_ROOT);
}

static bool is_found(const struct profile *profile, const char *lib_dir, const char *name)
{
	if (*name == '/')
		return visible(profile, lib_dir, name);
	FOR_EACH_ITEM(dir, &profile->values[KEY_SEARCH_PATH]) {
		auto_free char *path = format("%s/%s", dir->text, name);

		if (visible(profile, lib_dir, path))
			return true;
	}
	return strstr(name, "{program}");
}

const char *plan_missing(const struct profile *profile, const char *lib_dir)
{
	const struct value *compile = &profile->values[KEY_COMPILE];
	const char *name = profile->values[KEY_COMMAND].items[0].text;

	FOR_EACH_ITEM(needed, &profile->values[KEY_NEEDS])
		if (!is_found(profile, lib_dir, needed->text))
			return needed->text;
	if (compile->count && !is_found(profile, lib_dir, compile->items[0].text))
		return compile->items[0].text;
	return is_found(profile, lib_dir, name) ? NULL : name;
}
