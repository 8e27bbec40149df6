#' Write an evaluation as one page
#'
#' The page opens with three plain answers: is anyone exposed, do analyses agree, and are the rows possible.
#'
#' It is a single HTML file that prints well and needs no network. It shows no real row or identifier,
#' but its plots and figures derive from the real data. Writing it does not start Python.
#'
#' @param x The result of [survdiff_evaluate()].
#' @param file Where to write the page. An existing file is replaced.
#' @param open Whether to show the page, in RStudio's viewer or else in a browser.
#' @return `file`, invisibly.
#' @examplesIf survdiff_available()
#' # Any generator's output can be judged: here, a resample of the real rows
#' real <- survival::veteran[c("time", "status", "karno")]
#' resampled <- real[sample(nrow(real), replace = TRUE), ]
#' evaluation <- survdiff_evaluate(Surv(time, status) ~ karno, real, resampled)
#' survdiff_report(evaluation, file.path(tempdir(), "veteran.html"))
#' @export
survdiff_report <- function(x, file = tempfile("survdiff-", fileext = ".html"),
                            open = rlang::is_interactive()) {
  if (!inherits(x, "survdiff_evaluation")) {
    stop_usage("{.arg x} must come from {.fn survdiff_evaluate}, and is {.obj_type_friendly {x}}.")
  }
  check_destination(file)
  check_flag(open)
  writeBin(x$html, file)
  if (open) {
    # RStudio's viewer shows only files in the session's temporary folder.
    shown <- tempfile("survdiff-", fileext = ".html")
    writeBin(x$html, shown)
    getOption("viewer", utils::browseURL)(shown)
  }
  invisible(file)
}
