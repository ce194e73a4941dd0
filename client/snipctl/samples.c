#include "snipctl/samples.h"

#include "lib/reply.h"

static const struct sample samples[] = {
	{ "shell", "echo $((6 * 7))", NULL, "eval \"$PROBE\"" },
	{ "python", "print(6 * 7)", NULL,
	  "import os; os.execlp('bash', 'bash', '-c', os.environ['PROBE'])" },
	{ "ruby", "puts 6 * 7", NULL, "exec 'bash', '-c', ENV['PROBE']" },
	{ "javascript", "console.log(6 * 7)", "emit({ answer: 6 * 7 })", NULL },
	{ "typescript", "const answer: number = 6 * 7\nconsole.log(answer)", NULL, NULL },
	{ "lua", "print(6 * 7)", "emit({ answer = 6 * 7 })", NULL },
	{ "sql", "select 6 * 7 as answer;", NULL, NULL },
};

const struct sample *sample_for(struct json language)
{
	for (size_t i = 0; i < COUNT(samples); i++)
		if (json_equals(json_get(language, "name"), samples[i].language) ||
		    json_equals(json_get(language, "extends"), samples[i].language))
			return &samples[i];
	return NULL;
}
