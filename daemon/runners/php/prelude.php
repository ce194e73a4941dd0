<?php
// Runs before each PHP script, in the global scope, where it must leave no variable.

namespace Snip;

const SNIPPET = '/snip/code/main.php';

/** Debian enables extensions in /etc/php, which runs do not see. Its packages keep the originals. */
function load_extensions(): void
{
    $found = [];
    foreach (glob('/usr/share/php' . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION . '-*/*/*.ini') as $path) {
        $text = file_get_contents($path);
        if (preg_match('/^extension=(\w+)/m', $text, $name)) {
            $found[$name[1]] = preg_match('/priority=(\d+)/', $text, $priority) ? (int) $priority[1] : 20;
        }
    }
    asort($found);
    foreach (array_keys($found) as $name) {
        extension_loaded($name) || @dl($name);
    }
}

/** Drops a byte-order mark, and adds a missing tag without moving a line. True if it did either. */
function mend_snippet(): bool
{
    $original = file_get_contents(SNIPPET);
    $code = preg_replace('/^\xEF\xBB\xBF/', '', $original);
    if (!preg_match('/<\?(php|=)/i', $code)) {
        $code = "<?php $code";
    }
    return $code !== $original && (file_put_contents(SNIPPET, $code) !== false || exit(126));
}

load_extensions();

if (getenv('SNIP_CHECKER')) {
    set_exception_handler(function (\Throwable $error): void {
        error_log("PHP Fatal error:  Uncaught $error");
        exit($error instanceof \AssertionError ? 1 : 3);
    });
}

// PHP has opened the file already, so a mended one is run from here.
if ($_SERVER['SCRIPT_FILENAME'] === SNIPPET && mend_snippet()) {
    require SNIPPET;
    exit;
}
