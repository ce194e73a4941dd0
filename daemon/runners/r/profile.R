# Read before an R snippet, in place of the host's Rprofile.site, which may hold tokens.

# An error exits with 1, which from a checker blames the program. Only a failed stopifnot() may.
if (nzchar(Sys.getenv("SNIP_CHECKER"))) {
    options(error = function() {
        raised <- sys.nframe() - 1
        asserted <- raised > 1 && identical(sys.function(raised), stop) &&
            identical(sys.function(sys.parents()[raised]), stopifnot)
        quit(save = "no", status = if (asserted) 1 else 3)
    })
}
