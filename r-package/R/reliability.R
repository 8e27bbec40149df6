# From each patient's influence on a term to its grade. inference/reliability/grades.py is its twin, and gives
# the reasons for these constants.
concentration_weight <- 0.5
high_below <- 0.42
medium_below <- 0.65
most_influential <- 5
least_freedom <- 0.02

# The columns `reliability` and `reliability_reason`. `grading` has the copies, their bases and the doubts.
grade_fits <- function(fits, terms, grading) {
  all_alike <- function(grade, reason) {
    data.frame(reliability = rep(grade, length(terms)), reliability_reason = reason)
  }
  doubts <- grading$doubts
  if (!all(vapply(fits, is_gradable, NA))) {
    return(all_alike(
      "not graded", "only unpenalised Cox, parametric survival and generalised linear models are graded"
    ))
  }
  if (nzchar(doubts$all_low)) {
    return(all_alike("low", doubts$all_low))
  }
  waiting <- seq_along(grading$copies)
  shares <- 0
  for (fit in fits) {
    found <- match_to_copy(fit, grading$copies[waiting], doubts$patient)
    if (is.null(found)) {
      return(all_alike("not graded", paste(
        "the fits could not be matched to the copies' rows: fit each copy once, within with(), and choose",
        "rows with the subset argument"
      )))
    }
    influence <- found$influence[, match(terms, colnames(found$influence)), drop = FALSE]
    shares <- shares + variance_shares(influence, grading$bases[[waiting[found$copy]]]) / length(fits)
    waiting <- waiting[-found$copy]
  }
  response <- if (inherits(fits[[1]], "lm")) deparse1(fits[[1]]$terms[[2]]) else ""
  missed <- vapply(terms, not_kept, "", response, doubts)
  grades <- mapply(grade_term, shares[, 1], shares[, 2], missed, USE.NAMES = FALSE)
  data.frame(reliability = grades[1, ], reliability_reason = grades[2, ])
}

# By term: the shares outside the span of calibration's features, and in the most influential patients.
variance_shares <- function(influence, basis) {
  span <- qr.Q(qr(cbind(1, basis)))
  some <- influence[seq_len(nrow(basis)), , drop = FALSE]
  freedom <- pmax(1 - rowSums(span^2), least_freedom)
  outside <- colSums((some - span %*% crossprod(span, some))^2 / freedom)
  largest <- apply(influence^2, 2, function(squares) sum(utils::tail(sort(squares), most_influential)))
  pmin(cbind(outside / colSums(some^2), largest / colSums(influence^2)), 1, na.rm = TRUE)
}

grade_term <- function(uncalibrated, concentrated, missed) {
  score <- uncalibrated + concentration_weight * concentrated
  if (score >= high_below) {
    reason <- if (uncalibrated >= concentration_weight * concentrated) {
      sprintf("calibration does not hold %.0f%% of its variance", 100 * uncalibrated)
    } else {
      sprintf("%d patients carry %.0f%% of its variance", most_influential, 100 * concentrated)
    }
    return(c(if (score < medium_below) "medium" else "low", reason))
  }
  if (is.na(missed)) c("high", "") else c("medium", paste("calibration did not keep", missed))
}

# The name of an analysis of the same columns that the model measured as not kept, or NA.
not_kept <- function(term, response, doubts) {
  explained <- columns_named_in(response, doubts$columns)
  columns <- c(explained, columns_named_in(term, doubts$columns))
  is_same <- function(each) {
    setequal(unlist(each$columns), columns) && each$is_association == (length(explained) > 0)
  }
  Find(is_same, doubts$not_kept)$name %||% NA_character_
}

columns_named_in <- function(term, columns) {
  found <- character()
  for (column in columns) {
    literal <- gsub("([][(){}.*+?^$|\\\\])", "\\\\\\1", column$name)
    pattern <- paste0("(*UCP)(?<!\\w)", literal, if (!column$has_levels) "(?!\\w)")
    if (grepl(pattern, term, perl = TRUE)) found <- c(found, column$name)
    term <- gsub(pattern, " ", term, perl = TRUE)
  }
  found
}

read_grading <- function(file, doubts, copies) {
  connection <- file(file, "rb", raw = TRUE)
  on.exit(close(connection))
  next_basis <- function(shape) matrix(readBin(connection, "integer", prod(shape), size = 1), shape[1])
  list(copies = copies, bases = lapply(doubts$shapes, next_basis), doubts = doubts)
}

# Only the fits of a release are graded.
with_reliability <- function(pooled, fits) {
  if (!is.null(grading <- attr(fits, "grading"))) {
    grades <- grade_fits(fits, rownames(pooled), grading)
    pooled[names(grades)] <- grades
  }
  pooled
}
