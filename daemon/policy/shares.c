/* The directories that a request names: which policy permits, and the order of their mounts. */
#include "policy/permit.h"

#include "policy/database.h"

static bool overlap(const char *a, const char *b)
{
	return path_within(a, b) || path_within(b, a);
}

int permit_workspace(const struct profile *profile, const char *path, struct cause *why)
{
	const struct value *within = &profile->values[KEY_WORKSPACE_WITHIN];

	FOR_EACH_ITEM(never, &profile->values[KEY_WORKSPACE_NEVER])
		if (overlap(path, never->text))
			return because(why, CAUSE_WORKSPACE_NEVER, path, never->text, never->rule);
	if (overlap(path, "/snip") || overlap(path, "/proc") || overlap(path, "/dev"))
		return because(why, CAUSE_WORKSPACE_NEEDED, path);
	FOR_EACH_ITEM(dir, within)
		if (path_within(path, dir->text))
			return 0;
	if (!within->count)
		return 0;
	return because(why, CAUSE_WORKSPACE_NOT_WITHIN, path, within->text, within->rule);
}

static int check_directory(const struct identity *who, const struct profile *profile,
			   const char *path, struct cause *why)
{
	if (profile->values[KEY_WORKSPACE].number == ACCESS_NONE)
		return because(why, CAUSE_TIER_HAS_NO_WORKSPACE, profile->tier->name);
	if (*path != '/' || (path[1] && !path_is_plain(path + 1)) || strlen(path) >= WORKSPACE_SIZE)
		return because(why, CAUSE_WORKSPACE_NOT_PLAIN, "");
	if (who->unseen)
		return because(why, CAUSE_NO_VIEW, "");
	return permit_workspace(profile, path, why);
}

int permit_directories(const struct identity *who, const struct ask *ask, struct permit *permit,
		       struct cause *why)
{
	const struct profile *profile = permit->profile;
	char paths[MOUNTS_SIZE], *rest = FORMAT(paths, "%s", ask->mounts);
	size_t count = 0;

	permit->workspace = *ask->workspace || *ask->mounts;
	if (ask->patch && profile->values[KEY_WORKSPACE].number != ACCESS_DRAFT)
		return because(why, CAUSE_PATCH_NEEDS_DRAFT, profile->tier->name);
	if (!*ask->workspace && (ask->patch || *ask->cwd))
		return because(why, CAUSE_NEEDS_WORKSPACE, ask->patch ? "patch" : "cwd");
	if (*ask->workspace)
		TRY(check_directory(who, profile, ask->workspace, why));
	for (const char *path; (path = strtok_r(rest, "\n", &rest));) {
		if (++count > MAX_MOUNTS)
			return because(why, CAUSE_TOO_MANY_MOUNTS, "");
		if (check_directory(who, profile, path, why) < 0)
			return permit_blame_mount(why);
	}
	return 0;
}

static void add(struct share_list *list, enum mount_type type, const char *path, bool writable)
{
	list->all[list->count++] = (struct share){ type, path, writable };
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct share *)a)->path, ((const struct share *)b)->path);
}

void permit_shares(const struct permit *permit, const struct ask *ask, struct share_list *list)
{
	const struct profile *profile = list->profile = permit->profile;
	enum access access = profile->values[KEY_WORKSPACE].number;
	char *rest = FORMAT(list->paths, "%s", ask->mounts);

	if (permit->database) {
		struct database_use use = database_use(permit->database, permit->database_writable);

		add(list, use.is_socket ? MOUNT_DATABASE_SOCKET : MOUNT_DATABASE_DIR, use.path,
		    permit->database_writable);
	}
	size_t first = list->count;
	if (*ask->workspace)
		add(list, MOUNT_WORKSPACE, ask->workspace, access == ACCESS_RW);
	for (const char *path; (path = strtok_r(rest, "\n", &rest));)
		if (!same(path, ask->workspace))
			add(list, MOUNT_DIRECTORY, path, false);
	qsort(list->all + first, list->count - first, sizeof(*list->all), compare_paths);
	if (*ask->workspace && access == ACCESS_DRAFT) {
		add(list, MOUNT_DRAFT_BASE, ask->workspace, false);
		if (ask->patch || permit->session)
			add(list, MOUNT_DRAFT_UPPER, "", false);
	}
	if (profile->preparer && profile->values[KEY_PREPARE].count)
		add(list, MOUNT_PREPARED, FILES_DIR, false);
}
