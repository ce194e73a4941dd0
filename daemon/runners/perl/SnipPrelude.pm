# Loaded before a Perl snippet. It uses no module, not even strict, so that the start stays short.
package SnipPrelude;

@INC = ((grep { $_ ne '/snip/lib/perl' } @INC), '.');

# A run may be killed at any moment, and what it printed must not die with it.
$| = 1 unless $ENV{SNIP_BUFFERED};

# `die` exits with errno, and from a checker 1 and 2 blame the program.
$SIG{__DIE__} = sub { $! = 3 unless $^S } if $ENV{SNIP_CHECKER};

# `exit "text"` exits with 0, which from a checker accepts.
*CORE::GLOBAL::exit = sub (;$) {
    CORE::exit($_[0]) if $_[0] =~ /^\s*[-+]?\d*\s*$/;
    print STDERR "A checker gives its verdict by a number, not by: $_[0]\n";
    CORE::exit(3);
} if $ENV{SNIP_CHECKER};

1;
