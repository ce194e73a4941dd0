#include "policy/filter.h"

#include <ctype.h>
#include <sys/mman.h>

#include "policy/calls.h"
#include "policy/ranges.h"

/* libseccomp 2.4 cannot say "notify", so it is told this, and its program is then corrected. */
#define NOTIFY_STAND_IN SCMP_ACT_TRACE(0)

static bool take_number(const char **text, char before, scmp_datum_t *number)
{
	char *end;

	if (**text != before || !isdigit((unsigned char)(*text)[1]))
		return false;
	errno = 0;
	*number = strtoull(*text + 1, &end, 0);
	*text = end;
	return errno == 0;
}

int filter_parse_rule(const char *text, struct call_rule *rule)
{
	auto_free char *name = must(strndup(text, strcspn(text, ":")));

	*rule = (struct call_rule){ .number = calls_number(name) };
	if (rule->number == __NR_SCMP_ERROR)
		return -ENOENT;
	for (text += strlen(name); *text;) {
		scmp_datum_t argument, mask = UINT64_MAX, value;

		if (rule->count == COUNT(rule->conditions) || !take_number(&text, ':', &argument) ||
		    argument > 5 || (*text == '&' && !take_number(&text, '&', &mask)) ||
		    !take_number(&text, '=', &value) || value & ~mask)
			return -EINVAL;
		rule->conditions[rule->count++] =
			(struct scmp_arg_cmp){ (unsigned)argument, SCMP_CMP_MASKED_EQ, mask,
					       value };
	}
	return 0;
}

/* Fills `by_number` with the last item of `calls` that names each call. */
static void index_items(const struct value *calls, const struct item **by_number)
{
	struct call_rule rule;

	FOR_EACH_ITEM(item, calls)
		if (filter_parse_rule(item->text, &rule) == 0 && rule.number >= 0 &&
		    rule.number < MAX_CALL_NUMBER)
			by_number[rule.number] = item;
}

/* The same for what stands under `key` in each of `lists`. */
static void index_calls(const struct policy *policy, const struct value *lists, enum key key,
			const struct item **by_number)
{
	FOR_EACH_ITEM(name, lists) {
		const struct section *list = policy_section(policy, IN_SECCOMP, name->text, NULL);

		if (list)
			index_items(&list->values[key], by_number);
	}
}

/* Calls that are allowed without a condition are only marked in `plain`. */
static int add_rules(struct policy *policy, const struct filter *filter, scmp_filter_ctx context,
		     bool *plain)
{
	const struct item *denied[MAX_CALL_NUMBER] = { 0 }, *allowed[MAX_CALL_NUMBER] = { 0 };
	const struct item *absent[MAX_CALL_NUMBER] = { 0 };

	index_calls(policy, filter->lists, KEY_DENY, denied);
	index_calls(policy, filter->lists, KEY_ALLOW, allowed);
	index_calls(policy, filter->lists, KEY_ABSENT, absent);
	for (int number = 0; number < MAX_CALL_NUMBER; number++) {
		if (allowed[number] || denied[number] ||
		    filter->otherwise == SCMP_ACT_ERRNO(ENOSYS))
			continue;
		/* Init would refuse a new call that only another filter's lists name. */
		if (absent[number] ||
		    (filter->otherwise == SECCOMP_RET_USER_NOTIF &&
		     isset(policy->named_calls, number) && !calls_is_reviewed(number)))
			TRY(seccomp_rule_add(context, SCMP_ACT_ERRNO(ENOSYS), number, 0));
	}

	FOR_EACH_ITEM(name, filter->lists) {
		const struct section *list = policy_section(policy, IN_SECCOMP, name->text, NULL);
		struct call_rule rule;

		if (!list)
			return -ENOENT;
		FOR_EACH_ITEM(item, &list->values[KEY_ALLOW]) {
			TRY(filter_parse_rule(item->text, &rule));
			if (rule.number < 0 || rule.number >= MAX_CALL_NUMBER ||
			    denied[rule.number])
				continue;
			if (rule.count == 0)
				plain[rule.number] = true;
			else
				TRY(seccomp_rule_add_array(context, SCMP_ACT_ALLOW, rule.number,
							   rule.count, rule.conditions));
		}
	}
	return 0;
}

static int export_program(struct policy *policy, struct filter *filter, scmp_filter_ctx context)
{
	auto_close int fd = memfd_create("filter", MFD_CLOEXEC);
	struct sock_filter start[MOST_RANGE_STEPS];
	bool plain[MAX_CALL_NUMBER] = { 0 };

	TRY_SYS(fd);
	/* libseccomp's own choice for a foreign ABI would kill only the thread. */
	TRY(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
	TRY(add_rules(policy, filter, context, plain));
	TRY(write_all(fd, start, ranges_compile(plain, start) * sizeof(*start)));
	for (int number = 0; number < MAX_CALL_NUMBER; number++)
		TRY(plain[number] ? seccomp_rule_add(context, SCMP_ACT_ALLOW, number, 0) : 0);
	TRY(seccomp_export_bpf(context, fd));

	size_t size = (size_t)lseek(fd, 0, SEEK_CUR);
	if (size >= BPF_MAXINSNS * sizeof(struct sock_filter))
		return -E2BIG;
	filter->program.len = (unsigned short)(size / sizeof(struct sock_filter));
	filter->program.filter = policy_alloc(policy, size);
	TRY_SYS(lseek(fd, 0, SEEK_SET));
	TRY(read_all(fd, filter->program.filter, size));
	for (size_t i = 0; i < filter->program.len; i++) {
		struct sock_filter *step = &filter->program.filter[i];

		if (step->code == (BPF_RET | BPF_K) && step->k == NOTIFY_STAND_IN)
			step->k = SECCOMP_RET_USER_NOTIF;
	}
	return 0;
}

static bool same_lists(const struct value *a, const struct value *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (a->items[i].text != b->items[i].text || a->items[i].rule != b->items[i].rule)
			return false;
	return a->count == b->count;
}

const struct filter *filter_compile(struct policy *policy, const struct value *lists,
				    uint32_t otherwise)
{
	if (policy->errors)
		return NULL;
	for (const struct filter *made = policy->filters; made; made = made->next)
		if (made->otherwise == otherwise && same_lists(made->lists, lists))
			return made;

	struct filter *filter = policy_alloc(policy, sizeof(*filter));
	*filter =
		(struct filter){ .next = policy->filters, .lists = lists, .otherwise = otherwise };
	policy->filters = filter;

	scmp_filter_ctx context =
		seccomp_init(otherwise == SECCOMP_RET_USER_NOTIF ? NOTIFY_STAND_IN : otherwise);
	int r = context ? export_program(policy, filter, context) : -EOPNOTSUPP;
	seccomp_release(context);
	if (r < 0)
		policy_error(policy, lists->rule, "compile the seccomp filter: %s", strerror(-r));
	return filter;
}

void filter_list_names(struct policy *policy)
{
	const struct item *named[MAX_CALL_NUMBER] = { 0 };

	FOR_EACH_SECTION(list, policy, IN_SECCOMP) {
		index_items(&list->values[KEY_ALLOW], named);
		index_items(&list->values[KEY_DENY], named);
	}
	for (int number = 0; number < MAX_CALL_NUMBER; number++)
		if (named[number] || calls_is_reviewed(number))
			setbit(policy->named_calls, number);
}

const char *filter_rule_for(const struct policy *policy, const struct filter *filter, int number)
{
	const struct item *named[MAX_CALL_NUMBER] = { 0 };

	index_calls(policy, filter->lists, KEY_ALLOW, named);
	index_calls(policy, filter->lists, KEY_DENY, named);
	return named[number] ? named[number]->rule : filter->lists->rule;
}
