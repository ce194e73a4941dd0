<?php
// Keeps a checker's own failure from ending with 0, which would accept, or with 1 or 2.

namespace Snip;

const EXIT_CHECKER_FAILED = 3;

/** Stands in for exit and die, which end with 0 if they are given anything but an integer. */
function finish($status = 0)
{
    if (is_int($status) || is_bool($status)) {
        exit((int) $status);
    }
    echo $status;
    error_log('A checker gives its verdict by a number: exit(0) accepts, and exit(1) rejects.');
    exit(EXIT_CHECKER_FAILED);
}

/** PHP has no hook for them, so this changes the source, without moving a line. */
function with_exits_replaced(string $code): string
{
    try {
        $tokens = token_get_all($code, TOKEN_PARSE);
    } catch (\CompileError $error) {
        return $code;
    }
    $texts = [];
    $exit = null;
    foreach ($tokens as $i => $token) {
        $texts[$i] = is_array($token) ? $token[1] : $token;
        if ($token === '(' && $exit !== null) {
            $texts[$exit] = '\Snip\finish';
        }
        if (!in_array($token[0], [T_WHITESPACE, T_COMMENT, T_DOC_COMMENT], true)) {
            $exit = $token[0] === T_EXIT ? $i : null;
        }
    }
    return implode($texts);
}

function replace_exits_in_sent_files(): void
{
    $folder = new \RecursiveDirectoryIterator(getenv('SNIP_FILES'), \FilesystemIterator::SKIP_DOTS);
    foreach (new \RecursiveIteratorIterator($folder) as $path => $file) {
        if (in_array($file->getExtension(), ['php', 'inc'], true)) {
            rewrite($path, 'Snip\with_exits_replaced');
        }
    }
}

set_exception_handler(function (\Throwable $error): void {
    error_log("PHP Fatal error:  Uncaught $error");
    exit($error instanceof \AssertionError ? 1 : EXIT_CHECKER_FAILED);
});
