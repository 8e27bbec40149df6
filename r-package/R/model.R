# The layout of a survdiff_model, which saveRDS() makes a file format. `payload` is the model's own file,
# from which Python rebuilds it at each use; `about` lets print(), summary() and plot() run without Python.
model_layout <- 1L

new_model <- function(fitted, device, progress = NULL) {
  structure(
    list(
      layout = model_layout, payload = fitted$payload, about = from_json(fitted$about),
      device = device, progress = progress
    ),
    class = "survdiff_model"
  )
}

check_model <- function(x, arg = deparse1(substitute(x))) {
  if (!inherits(x, "survdiff_model")) {
    stop_usage("{.arg {arg}} must come from {.fn survdiff_fit}, and is {.obj_type_friendly {x}}.")
  }
  if (x$layout > model_layout) {
    stop_usage("This model was made by a newer release of survdiff. Update the package to use it.")
  }
}
