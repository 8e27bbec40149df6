# From the formulas in `require` to the syntax that rules/parsing.py reads. Python parses it, and runs none.

rule_operators <- c(
  "&" = "and", "&&" = "and", "|" = "or", "||" = "or", "^" = "**", "*" = "*", "/" = "/",
  "+" = "+", "-" = "-", "<" = "<", "<=" = "<=", ">" = ">", ">=" = ">=", "==" = "==", "!=" = "!="
)
rule_functions <- c(
  abs = "abs", log = "log", sqrt = "sqrt", exp = "exp", floor = "floor", round = "round",
  pmin = "min", pmax = "max", is.na = "isna"
)

read_require <- function(require, data) {
  rules <- if (rlang::is_formula(require)) list(require) else unname(as.list(require))
  if (!all(vapply(rules, rlang::is_formula, NA, lhs = FALSE))) {
    stop_usage("{.arg require} must hold one-sided formulas, as in {.code list(~ hdl + ldl <= total)}.")
  }
  columns <- lapply(rules, function(rule) columns_in(rule[[2]], data, environment(rule), "require"))
  translate <- function(rule) {
    text <- paste(trimws(deparse(rule[[2]], width.cutoff = 500L, backtick = TRUE)), collapse = " ")
    context <- list(text = text, empty = lapply(data, `[`, 0), env = environment(rule))
    list(text = text, code = rule_code(rule[[2]], context))
  }
  list(rules = lapply(rules, translate), columns = unique(unlist(columns)))
}

uses_columns <- function(x, context) {
  any(all.vars(x) %in% names(context$empty))
}

rule_code <- function(x, context) {
  if (!uses_columns(x, context)) {
    return(rule_constants(x, context, single = TRUE))
  }
  if (is.name(x) && !grepl("`", as.character(x), fixed = TRUE)) {
    return(paste0("`", as.character(x), "`"))
  }
  name <- if (rlang::is_call_simple(x) && !any(nzchar(names(x)))) rlang::call_name(x) else ""
  arguments <- as.list(x)[-1]
  if (name == "%in%") {
    return(sprintf("(%s in [%s])", rule_code(x[[2]], context), rule_members(x[[3]], context)))
  }
  if (!name %in% c(names(rule_operators), names(rule_functions), "(", "{", "I", "!", "if", "ifelse")) {
    refuse_in_rule(x, context, "a rule cannot hold. See {.help survdiff_fit} for what it can.")
  }
  parts <- vapply(arguments, rule_code, "", context)
  if (name %in% names(rule_functions)) {
    sprintf("%s(%s)", rule_functions[[name]], toString(parts))
  } else if (name %in% c("if", "ifelse")) {
    sprintf("(%s if %s else %s)", parts[2], parts[1], c(parts, "True")[3])
  } else if (name %in% names(rule_operators) && length(parts) == 2) {
    if (!name %in% c("*", "/")) check_rule_units(x, context)
    sprintf("(%s %s %s)", parts[1], rule_operators[[name]], parts[2])
  } else {
    sprintf("(%s%s)", switch(name, "!" = "not ", "-" = "-", ""), toString(parts))
  }
}

rule_members <- function(x, context) {
  if (!uses_columns(x, context)) {
    return(rule_constants(x, context, single = FALSE))
  }
  refuse_in_rule(x, context, "is no set of constants. Compare columns with {.code ==}.")
}

rule_constants <- function(x, context, single) {
  value <- eval(x, context$env)
  if (!is.atomic(value) || length(value) == 0 || (single && length(value) > 1)) {
    refuse_in_rule(x, context, "is not one value. For a set of values, use {.code %in%}.")
  }
  if (anyNA(value) || any(is.infinite(value))) {
    refuse_in_rule(x, context, "is missing or infinite. To ask for a missing value, use {.fn is.na}.")
  }
  quoted <- function(text) paste0("\"", gsub("\n", "\\\\n", gsub("([\"\\\\])", "\\\\\\1", text)), "\"")
  toString(switch(column_type(value),
    logical = ifelse(value, "True", "False"),
    character = ,
    factor = quoted(as.character(value)),
    date = quoted(format(value, "%Y-%m-%d")),
    datetime = quoted(format(value, "%Y-%m-%d %H:%M:%OS6+00:00", tz = "UTC")),
    duration = sprintf("(%.17g)", as.double(value, units = "days")),
    sprintf("(%.17g)", as.double(value))
  ))
}

# A rule counts days, where R would read a plain number as seconds, or in a duration's own unit.
check_rule_units <- function(x, context) {
  sides <- lapply(as.list(x)[-1], function(side) {
    # A side that R cannot work out on no rows is left for Python to judge.
    tryCatch(suppressWarnings(eval(side, context$empty, context$env)), error = function(error) NULL)
  })
  is_other_unit <- function(side) inherits(side, "POSIXt") || (attr(side, "units") %||% "days") != "days"
  is_plain <- function(side) is.numeric(side) && !identical(as.double(side), 0)
  is_time <- function(side) inherits(side, c("POSIXt", "difftime"))
  if (any(vapply(Filter(is_time, sides), is_other_unit, NA)) && any(vapply(sides, is_plain, NA))) {
    refuse_in_rule(x, context, "sets a time against a number of no unit. Use {.fn as.difftime}.")
  }
}

refuse_in_rule <- function(x, context, cause) {
  stop_usage(paste(
    "The rule {.code {context$text}} in {.arg require} has {.code {deparse1(x)}}, which", cause
  ))
}
