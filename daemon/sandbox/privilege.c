#include "sandbox/privilege.h"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>

int privilege_keep_only(const int *needed, size_t count)
{
	cap_t held = must(cap_get_proc());
	int r = 0;

	for (cap_value_t cap = 0; cap < cap_max_bits(); cap++) {
		bool keep = false;

		for (size_t i = 0; i < count; i++)
			keep |= needed[i] == cap;
		if (keep)
			continue;
		r = r ?: or_errno(cap_drop_bound(cap));
		cap_set_flag(held, CAP_PERMITTED, 1, &cap, CAP_CLEAR);
		cap_set_flag(held, CAP_EFFECTIVE, 1, &cap, CAP_CLEAR);
	}
	cap_clear_flag(held, CAP_INHERITABLE);
	r = r ?: or_errno(cap_set_proc(held));
	cap_free(held);
	return r;
}

int privilege_empty_bounding_set(void)
{
	for (cap_value_t cap = 0; cap < cap_max_bits(); cap++)
		TRY_SYS(cap_drop_bound(cap));
	return 0;
}

int privilege_become(id_t id)
{
	TRY_SYS(setgroups(0, NULL));
	TRY_SYS(setresgid(id, id, id));
	return or_errno(setresuid(id, id, id));
}

int privilege_drop_capabilities(void)
{
	cap_t none = must(cap_init());
	int r = or_errno(cap_set_proc(none)); /* which empties the ambient set too */

	cap_free(none);
	TRY(r);
	return or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

int privilege_check(id_t id)
{
	id_t ids[6];
	cap_t held = cap_get_proc(), none = must(cap_init());
	bool clean = held && cap_compare(held, none) == 0;

	cap_free(held);
	cap_free(none);
	TRY_SYS(getresuid(&ids[0], &ids[1], &ids[2]));
	TRY_SYS(getresgid(&ids[3], &ids[4], &ids[5]));
	for (size_t i = 0; i < COUNT(ids); i++)
		clean &= ids[i] == id;
	for (cap_value_t cap = 0; cap < cap_max_bits(); cap++)
		clean &= cap_get_bound(cap) == 0;
	clean &= id != 0 && getgroups(0, NULL) == 0 && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
	return clean ? 0 : -EPERM;
}

int privilege_drop_all(id_t id)
{
	TRY(privilege_empty_bounding_set());
	TRY(privilege_become(id));
	TRY(privilege_drop_capabilities());
	return privilege_check(id);
}
