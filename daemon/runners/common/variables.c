/* A needless restart costs only time, so these lists err on that side, and serve every language. */
#include "runners/common/variables.h"

#include "base/util.h"

/* Each word is how an assignment starts, in either case. */
#define BEFORE_MAIN "LD_ GLIBC_ MALLOC_ LIBC_ "
static const char at_start[] = BEFORE_MAIN
	/* libc: the locale, time, the resolver and the rest */
	"LANG LC_ LOCPATH NLSPATH GCONV_ I18N CHARSET OUTPUT_CHARSET TZ DATEMSK RES_ RESOLV_ "
	"LOCALDOMAIN HOSTALIASES POSIXLY_ _ "
	/* Places, terminals, and the signs of a build server or an agent */
	"HOME= PATH= PWD= TMP TEMP= TEMPDIR XDG_ TERM COLOR NO_COLOR FORCE_COLOR CLICOLOR COLUMNS "
	"LINES CI= GITHUB_ACTIONS AGENT= CLAUDECODE DO_NOT_TRACK "
	/* Interpreters, their engines and their allocators */
	"PYTHON VIRTUAL_ENV CONDA_ SETUPTOOLS_ RUBY GEM BUNDLE DEBIAN_ NODE UV_ V8_ NPM_ BUN_ JSC_ "
	"WTF_ WEBKIT_ MALLOC BMALLOC MIMALLOC ICU_ OPENSSL_ SSL GLIBCXX_ ASAN_ "
	/* Libraries, some of which walk the environment and so never call getenv() */
	"OMP_ GOMP_ KMP_ ACC_ OPENBLAS GOTO BLIS_ MKL_ NUMEXPR_ NPY_ NUMPY_ PANDAS_ MPL MATPLOTLIB "
	"FONTCONFIG_ FC_ FREETYPE_ PILLOW_ ARROW_ ";

static bool is_listed(const char *assignment, const char *words)
{
	for (size_t length; (length = strcspn(words, " ")); words += length + 1)
		if (strncasecmp(assignment, words, length) == 0)
			return true;
	return false;
}

bool variable_matters_before_main(const char *assignment)
{
	return is_listed(assignment, BEFORE_MAIN);
}

bool variable_needs_restart(const char *assignment, char *const *before, bool was_read)
{
	size_t length = strcspn(assignment, "=");

	/* The runners read these themselves, once the job has come. */
	if (starts_with(assignment, "SNIP_"))
		return false;
	for (; *before; before++) {
		/* Whatever had a value was given it for a reason. */
		if (strncmp(*before, assignment, length + 1) == 0)
			return !same(*before, assignment);
		was_read |= starts_with(*before, "LD_PRELOAD=");
	}
	return was_read || is_listed(assignment, at_start) ||
	       (length >= strlen("proxy") &&
		strncasecmp(assignment + length - strlen("proxy"), "proxy", strlen("proxy")) == 0);
}
