# Read before an R snippet, in place of the host's Rprofile.site, which may hold tokens.

# An error exits with 1, which from a checker blames the program. Only a failed stopifnot() may.
if (nzchar(Sys.getenv("SNIP_CHECKER"))) {
    options(error = function() {
        raised <- sys.nframe() - 1
        asserted <- raised > 1 && identical(sys.function(raised), stop) &&
            identical(sys.function(sys.parents()[raised]), stopifnot)
        quit(save = "no", status = if (asserted) 1 else 3)
    })
    # R takes a status that is no number for 0, which accepts.
    local({
        checked <- function(save = "default", status = 0, runLast = TRUE) {
            if (is.na(suppressWarnings(as.integer(status))[1]))
                stop("a checker's status is 0 to accept, and 1 or 2 to reject")
            base::quit(save, status, runLast)
        }
        attach(list(quit = checked, q = checked), name = "checker", warn.conflicts = FALSE)
    })
}
