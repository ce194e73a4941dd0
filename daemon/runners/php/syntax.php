<?php
// Parses the snippet as prelude.php would run it.

Snip\rewrite(Snip\SNIPPET, 'Snip\mended');
exit(proc_close(proc_open([PHP_BINARY, '-l', Snip\SNIPPET], [], $pipes)));
