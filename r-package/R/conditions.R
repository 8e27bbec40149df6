# Base conditions, because rlang's would print a backtrace under Rscript. Each argument is a line of cli
# markup; users' text enters only by substitution, which cli never reads as markup.

stop_data <- function(..., .envir = parent.frame()) {
  raise_error(format_lines(c(...), .envir), "survdiff_data_error")
}

stop_usage <- function(..., .envir = parent.frame()) {
  raise_error(format_lines(c(...), .envir))
}

warn_data <- function(..., .envir = parent.frame()) {
  raise_warning(format_lines(c(...), .envir), "survdiff_data_warning")
}

raise_error <- function(text, class = NULL) {
  stop(errorCondition(text, class = c(class, "survdiff_error")))
}

raise_warning <- function(text, class = NULL) {
  warning(warningCondition(text, class = c(class, "survdiff_warning")))
}

format_lines <- function(lines, envir) {
  unwrapped <- gsub("\n +", " ", lines)
  paste(vapply(unwrapped, cli::format_inline, "", .envir = envir), collapse = "\n")
}

# A column's name as it must be typed in a formula.
as_code <- function(name) {
  deparse1(as.name(name), backtick = TRUE)
}
