<?php
// Runs before each PHP script, in the global scope, where it must leave no variable.

namespace Snip;

const SNIPPET = '/snip/code/main.php';

/** True if the file was changed. */
function rewrite(string $path, callable $change): bool
{
    $original = file_get_contents($path);
    $code = $change($original);
    return $code !== $original && (file_put_contents($path, $code) !== false || exit(126));
}

/** Drops a byte-order mark, and adds a missing tag without moving a line. */
function mended(string $code): string
{
    $code = preg_replace('/^\xEF\xBB\xBF/', '', $code);
    return preg_match('/<\?(php|=)/i', $code) ? $code : "<?php $code";
}

/** True if it had to be changed. */
function mend_snippet(): bool
{
    if (!getenv('SNIP_CHECKER')) {
        return rewrite(SNIPPET, 'Snip\mended');
    }
    replace_exits_in_sent_files();
    return rewrite(SNIPPET, fn (string $code): string => with_exits_replaced(mended($code)));
}

if (getenv('SNIP_CHECKER')) {
    require __DIR__ . '/checker.php';
}

// PHP has opened the file already, so a mended one is run from here.
if ($_SERVER['SCRIPT_FILENAME'] === SNIPPET && mend_snippet()) {
    require SNIPPET;
    exit;
}
