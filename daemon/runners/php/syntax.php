<?php
// Parses the snippet as prelude.php would run it.

Snip\mend_snippet();
exit(proc_close(proc_open([PHP_BINARY, '-l', Snip\SNIPPET], [], $pipes)));
