/* A front's message to the monitor. Whatever is permitted lies within tests/fuzz/ask.conf. */
#include "../fuzz.h"

#include "policy/permit.h"

#define CALLER 4001

static struct policy *policy(void)
{
	static const char *const drop_ins[] = { "tests/fuzz", NULL };
	static struct policy *loaded;

	return loaded
		       ?: (loaded = must(policy_load(&(struct policy_source){ "policy", drop_ins },
						     (char[POLICY_ERROR_SIZE]){ 0 })));
}

/*
 * Texts come first, a line each, so that seeds can be typed. Colons part the mounts, and an empty
 * line after them asks for a patch. A checkpoint brings `recover` and `background` too. What is
 * left overlays the struct.
 */
static void fill(struct ask *ask, struct buffer *input)
{
#define TAKE(field)                                                                                \
	do {                                                                                       \
		auto_free char *line = take_first_line(input);                                     \
		memcpy(ask->field, line, MIN(strlen(line), sizeof(ask->field)));                   \
	} while (0)

	memset(ask, 0, sizeof(*ask));
	TAKE(language);
	TAKE(tier);
	TAKE(database);
	TAKE(format);
	TAKE(session);
	TAKE(workspace);
	TAKE(database_path);
	TAKE(imports);
	TAKE(cwd);
	TAKE(mounts);
	for (char *colon; (colon = memchr(ask->mounts, ':', sizeof(ask->mounts)));)
		*colon = '\n';
	ask->patch = input->size && *input->data == '\n';
	buffer_consume(input, ask->patch);
	TAKE(checkpoint);
	TAKE(restore);
	ask->recover = ask->background = *ask->checkpoint;
	for (size_t i = 0; i < MIN(input->size, sizeof(*ask)); i++)
		((char *)ask)[i] ^= input->data[i];
}

static void check_shares(const struct permit *permit, const struct ask *ask)
{
	struct share_list list = { 0 };

	permit_shares(permit, ask, &list);
	for (const struct share *share = list.all; share < list.all + list.count; share++) {
		assert(!share->writable);
		if (share->type == MOUNT_WORKSPACE || share->type == MOUNT_DIRECTORY)
			assert(path_within(share->path, "/srv/work") &&
			       path_is_plain(share->path + 1));
	}
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	const struct identity who = { CALLER, CALLER };
	auto_buffer struct buffer input = { 0 };
	struct terms terms = { 0 };
	struct ask ask;
	struct permit permit;
	struct cause why;

	buffer_add(&input, data, size);
	fill(&ask, &input);
	if (!ask_is_well_formed(&ask))
		return 0;
	if (permit_check(policy(), &who, &ask, 4096 * MIB, &permit, &why) < 0) {
		assert(why.type > CAUSE_NONE && why.type < CAUSE_TYPES &&
		       cause_code(&why) != INTERNAL);
		return 0;
	}
	permit_terms(&permit, &ask, &terms);

	const char *language = permit.profile->language->name, *tier = permit.profile->tier->name;
	assert(same(language, "python") || same(language, "lua") || same(language, "sqlite"));
	assert(same(tier, "read-only") || same(tier, "pure") || same(tier, "draft"));
	assert(same(tier, "draft") || (permit_limit(&permit, timeout_ms) <= 60000 &&
				       permit_limit(&permit, cpu_limit_ms) <= 60000));
	assert(terms.memory_bytes > 0 && terms.memory_bytes <= 256 * MIB);
	assert(!permit.database || same(permit.database->name, "theirs"));
	assert((!terms.workspace_writable || same(tier, "draft")) && !terms.database_writable);
	assert(!ask.patch || terms.draft);
	assert(!(*ask.checkpoint || *ask.restore || permit.recover) ||
	       (same(language, "python") && terms.session && !terms.draft));
	check_shares(&permit, &ask);
	assert(!terms.wall ||
	       !(*terms.workspace || *terms.mounts || permit.database || terms.session));
	return 0;
}
