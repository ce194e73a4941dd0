#include "policy/warn.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "policy/spelling.h"

#define FOR_EACH_PROFILE(each, policy)                                                             \
	for (const struct profile *each = (policy)->profiles; (each); (each) = (each)->next)
#define FOR_EACH_SETTING(each, section)                                                            \
	for (const struct setting *each = (section) ? (section)->settings : NULL; (each);          \
	     (each) = (each)->next)

struct critic {
	const struct policy *policy;
	void (*say)(const char *line);
};

static printf_like(3) void warn(const struct critic *critic, const char *rule, const char *pattern,
				...)
{
	char text[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(text, sizeof(text), pattern, args);
	va_end(args);
	auto_free char *line = format("%s: warning: %s", rule, text);
	critic->say(printable(line));
}

static bool grants(const struct section *section, const char *tier)
{
	FOR_EACH_SETTING(s, section)
	if (s->key == KEY_TIERS && s->effective && !same(s->language ?: "", "*") &&
	    value_find(&s->value, tier))
		return true;
	return false;
}

static bool is_granted(const struct policy *policy, const char *tier)
{
	FOR_EACH_SECTION(section, policy, IN_GRANT)
		if (grants(section, tier))
			return true;
	return false;
}

/* ---- Lines that give way to others ---- */

/* The last line to replace a setting's value in a layer above its own, and that layer. */
static const struct setting *overrider(const struct profile *profile, const struct section *own,
				       enum key key, const struct section **where)
{
	const struct setting *last = NULL;
	bool above = false;

	for (size_t i = 0; i < MAX_LAYERS; above |= profile->layers[i++] == own)
		FOR_EACH_SETTING(s, above ? profile->layers[i] : NULL)
	if (s->key == key && !s->append) {
		last = s;
		*where = profile->layers[i];
	}
	return last;
}

static void check_shadows(const struct critic *critic, const struct section *section,
			  const struct setting *s)
{
	const char *key = policy_keys[s->key].name;
	auto_buffer struct buffer places = { 0 };
	const struct section *where = NULL;

	/* A narrower exception in the same file is no surprise. */
	if (s->shadow &&
	    (!s->effective || (s->shadow->drop_in && s->shadow->drop_in != s->drop_in)))
		warn(critic, s->value.rule, "'%s' is %sshadowed by %s", key,
		     s->effective ? "partly " : "", s->shadow->value.rule);
	FOR_EACH_PROFILE(profile, critic->policy)
	{
		const struct setting *other = overrider(profile, section, s->key, &where);

		if (!s->effective || !other || other->drop_in ||
		    (where->kind == IN_TIER && !is_granted(critic->policy, where->name)))
			continue;
		auto_free char *place =
			format("[%s %s%s%s] (%s)", section_kind_name(where->kind), where->name,
			       *where->language ? " " : "", where->language, other->value.rule);
		if (!places.size || !strstr(places.data, place))
			buffer_printf(&places, "%s%s", places.size ? ", " : "", place);
	}
	if (places.size)
		warn(critic, s->value.rule,
		     "'%s' is overridden by the shipped %s; to change or confirm that, set it "
		     "there too",
		     key, places.data);
}

/* ---- Paths ---- */

/* NULL if runs, which have ids of their own, can use it. */
static const char *fault_of(const char *path)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return errno == ENOENT || errno == ENOTDIR ? "does not exist" : NULL;
	return st.st_mode & (S_ISDIR(st.st_mode) ? S_IXOTH : S_IRWXO)
		       ? NULL
		       : "is closed to other users, and so to runs";
}

static void check_mount(const struct critic *critic, const struct item *item)
{
	auto_free char *source = must(strndup(item->text, strcspn(item->text, ":")));
	const char *fault = fault_of(source);

	if (fault)
		warn(critic, item->rule, "mounts: %s %s", source, fault);
	else if (strchr(item->text, ':') != strrchr(item->text, ':'))
		warn(critic, item->rule, "mounts: '%s' takes no options; a mount is read-only",
		     item->text);
}

/* Where the host has what a run sees at `path`; NULL if it sees nothing there. */
static char *on_host(const struct profile *profile, const char *path)
{
	FOR_EACH_ITEM(item, &profile->values[KEY_MOUNTS]) {
		int length = (int)strcspn(item->text, ":");
		const char *target = item->text + (item->text[length] ? length + 1 : 0);

		if (path_within(path, target))
			return format("%.*s%s", length, item->text, path + strlen(target));
	}
	FOR_EACH_ITEM(pattern, &profile->values[KEY_SYSTEM]) {
		const char *root = profile->values[KEY_ROOT].text,
			   *colon = strstr(pattern->text, ":/");

		if (colon && path_within(path, colon + 1))
			return format("%s/%.*s%s", root, (int)(colon - pattern->text),
				      pattern->text, path + strlen(colon + 1));
		if (!colon && (fnmatch(pattern->text, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0 ||
			       path_within(pattern->text, path)))
			return format("%s/%s", root, path);
	}
	return NULL;
}

static bool is_within_a_source(const struct profile *profile, enum key key, const char *real)
{
	FOR_EACH_ITEM(item, &profile->values[key]) {
		auto_free char *named = must(strndup(item->text, strcspn(item->text, ":")));
		auto_free char *top =
			key == KEY_MOUNTS ? realpath(named, NULL) : must(strdup(named));

		if (top && path_within(real, top))
			return true;
	}
	return false;
}

/* A mount's source is followed on the host, but a link beneath it only in the sandbox. */
static bool leads_outside(const struct profile *profile, const char *source)
{
	auto_free char *real = realpath(source, NULL);
	auto_free char *seen = real ? on_host(profile, real) : NULL;

	return real && !seen && same(profile->values[KEY_ROOT].text, "/") &&
	       !is_within_a_source(profile, KEY_MOUNTS, real) &&
	       !is_within_a_source(profile, KEY_SYSTEM, real);
}

/* It may have been copied from there, and need not exist yet. */
static bool is_on_shipped_path(const struct policy *policy, const char *path)
{
	FOR_EACH_SETTING(s, policy_section(policy, IN_DEFAULTS, "", NULL))
	if (s->key == KEY_SEARCH_PATH && !s->drop_in && value_find(&s->value, path))
		return true;
	return path_within(path, "/snip");
}

static void check_search_path(const struct critic *critic, const struct item *item)
{
	const char *fault = NULL;

	if (strchr(item->text, ':')) {
		warn(critic, item->rule,
		     "path: '%s' counts as one directory; part them with spaces", item->text);
		return;
	}
	FOR_EACH_PROFILE(profile, critic->policy)
	{
		const struct item *used = value_find(&profile->values[KEY_SEARCH_PATH], item->text);

		if (!used || used->rule != item->rule)
			continue;
		auto_free char *source = on_host(profile, item->text);
		fault = source ? fault_of(source) : "is not within 'system' or 'mounts'";
		if (!fault && !leads_outside(profile, source))
			return;
		fault = fault ?: "is reached by a link that leads out of 'system' and 'mounts'";
	}
	if (fault && !is_on_shipped_path(critic->policy, item->text))
		warn(critic, item->rule, "path: no run can see %s, as it %s", item->text, fault);
}

/* ---- Tiers ---- */

static bool is_in_use(const struct policy *policy, const struct section *section)
{
	FOR_EACH_PROFILE(profile, policy)
	for (size_t i = 0; i < MAX_LAYERS; i++)
		if (profile->layers[i] == section)
			return true;
	return false;
}

/* `rule` is where a drop-in first speaks of it. */
static void check_tier(const struct critic *critic, const struct section *tier, const char *rule)
{
	const struct policy *policy = critic->policy;
	struct spelling nearest = { 0 };

	FOR_EACH_SECTION(other, policy, IN_TIER)
		if (!*other->language && other != tier && is_in_use(policy, other))
			spelling_consider(&nearest, tier->name, other->name);
	if (same(tier->language, "*"))
		warn(critic, rule, "[tier %s *] does nothing; for every language, write [tier %s]",
		     tier->name, tier->name);
	else if (*tier->language && !is_in_use(policy, tier))
		warn(critic, rule,
		     "%s does not have the tier '%s'; add it to that language's 'tiers'",
		     tier->language, tier->name);
	else if (!is_in_use(policy, tier))
		warn(critic, rule, "no language has the tier '%s' among its 'tiers'%s", tier->name,
		     spelling_hint(&nearest));
	else if (!is_granted(policy, tier->name))
		warn(critic, rule, "no [user] or [group] has the tier '%s' among its 'tiers'",
		     tier->name);
}

static void check_grant(const struct critic *critic, const struct setting *s)
{
	if (same(s->language ?: "", "*"))
		warn(critic, s->value.rule,
		     "'tiers.*' does nothing; for every language, write 'tiers'");
	else if (s->key == KEY_DEFAULT_TIER && s->value.count &&
		 !is_granted(critic->policy, s->value.items[0].text))
		warn(critic, s->value.rule,
		     "no [user] or [group] has the tier '%s' among its 'tiers'",
		     s->value.items[0].text);
}

static void check_section(const struct critic *critic, const struct section *section)
{
	bool first = true;

	FOR_EACH_SETTING(s, section)
	{
		if (!s->drop_in)
			continue;
		if (first && section->kind == IN_TIER)
			check_tier(critic, section,
				   s == section->settings ? section->rule : s->value.rule);
		if (s == section->settings && section->kind & IN_GRANT && section->id == NO_ID)
			warn(critic, section->rule, "there is no %s '%s'",
			     section_kind_name(section->kind), section->name);
		first = false;
		check_shadows(critic, section, s);
		if (section->kind & IN_GRANT)
			check_grant(critic, s);
		if (section->kind == IN_LANGUAGE && s->key == KEY_DEFAULT_TIER && s->effective &&
		    s->value.count &&
		    !policy_profile(critic->policy, section,
				    policy_section(critic->policy, IN_TIER, s->value.text, NULL)))
			warn(critic, s->value.rule, "%s does not have the tier '%s'", section->name,
			     s->value.text);
		FOR_EACH_ITEM(item, &s->value)
			if (s->effective && s->key == KEY_MOUNTS)
				check_mount(critic, item);
			else if (s->effective && s->key == KEY_SEARCH_PATH)
				check_search_path(critic, item);
	}
	if (!section->settings && section->kind == IN_TIER)
		check_tier(critic, section, section->rule);
}

void policy_warn(const struct policy *policy, void (*say)(const char *line))
{
	const struct critic critic = { policy, say };

	for (const struct unread *file = policy->unread; file; file = file->next)
		warn(&critic, file->path, "not read: its name must end in .conf");
	FOR_EACH_SECTION(section, policy, ~0U)
		check_section(&critic, section);
}
