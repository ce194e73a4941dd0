# Touches up lowdown's man pages for a terminal.

# Say that there are tables. Do not hyphenate or justify: both mangle keys and paths.
1i '\\" t
/^\.TH /a .nr HY 0\n.nh\n.ad l

# A terminal has no typewriter font to set code apart.
s/\\fC/\\fB/g
s/\\f(CB/\\fB/g

# A table's last column takes the room that is left.
s/^tab(|) expand allbox;$/tab(|) allbox;/
s/^\(\(l \)\+l\)\.$/\1x./
