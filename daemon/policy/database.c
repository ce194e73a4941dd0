#include "policy/database.h"

struct database_use database_use(const struct section *database, bool writable)
{
	const struct value *values = database->values;

	if (!values[KEY_ROLE].rule)
		return (struct database_use){ .path = values[KEY_PATH].text,
					      .name = strrchr(values[KEY_PATH].text, '/') + 1 };
	return (struct database_use){ values[writable ? KEY_WRITE_PATH : KEY_PATH].text, true,
				      values[KEY_DBNAME].text,
				      values[writable ? KEY_WRITE_ROLE : KEY_ROLE].text };
}

const struct section *database_language(const struct policy *policy, const struct section *language,
					const struct section *database, const char *file)
{
	const struct section *first = NULL;
	const char *dot = strrchr(file, '.');

	if (database || !*file)
		return database ? policy_named_by(policy, database, KEY_ENGINE) : NULL;
	FOR_EACH_SECTION(opener, policy, IN_LANGUAGE) {
		if (dot && value_find(&opener->values[KEY_OPENS], dot + 1))
			return opener;
		first = first ?: opener->values[KEY_OPENS].count ? opener : NULL;
	}
	return language->values[KEY_ENGINE].count || language->values[KEY_EXTENDS].count ? NULL
											 : first;
}
