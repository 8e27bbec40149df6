#' @keywords internal
#' @importFrom rlang %||% .data
#' @importFrom stats simulate
"_PACKAGE"
