# Reading a release takes no Python. release/cells.py and release/folder.py write what is read here.

release_format <- 1L

#' Read a release
#'
#' Verifies the folder's checksums, and reads its synthetic copies with their types. It needs no Python, and
#' runs no code from the folder.
#'
#' @param path A folder from [survdiff_release()], or from `release()` in Python.
#' @return A list of data frames of class `survdiff_copies`, for [with()][with.survdiff_copies]. Its results
#'   go to [survdiff_pool()] with no `n_real`. For results from [lapply()], pass the copies there as `model`.
#'   The attribute `"codebook"` is a data frame that describes each column. With linked tables, each copy is a
#'   named list of data frames, as from [simulate()][simulate.survdiff_model].
#' @inherit survdiff_release examples
#' @export
survdiff_read_release <- function(path) {
  check_string(path)
  checked <- checked_files(path.expand(path))
  manifest <- from_json(read_utf8(checked("release.json")))
  if (manifest$format > release_format) {
    stop_data("{.file {path}} was written by a newer survdiff, {manifest$version}. Update to read it.")
  }
  facts <- manifest$model
  about <- list(description = facts, annotations = list(prototypes = manifest$tables$patients[["r"]]))
  copies <- lapply(manifest$tables$patients$files, function(file) {
    read_copy(checked(file), manifest$tables$patients$columns, about)
  })
  linked <- manifest$tables[names(manifest$tables) != "patients"]
  studies <- lapply(seq_along(copies), function(k) {
    c(list(patients = copies[[k]]), lapply(linked, function(table) {
      read_copy(checked(table$files[[k]]), table$columns, list(annotations = list(prototypes = table[["r"]])))
    }))
  })
  structure(
    new_copies(if (length(linked) > 0) studies else copies, TRUE, privacy_facts(list(about = about))),
    histories = if (!is.null(facts[["patient"]])) facts[c("patient", "patients", "rows")],
    release = facts,
    grading = read_grading(checked("reliability.bin"), manifest$reliability, copies),
    codebook = list2DF(read_cells(checked("codebook.csv")))
  )
}

# Verifies every file, and returns a function from a file's name to its path.
checked_files <- function(folder) {
  listing <- file.path(folder, "checksums.sha256")
  if (!utils::file_test("-f", listing)) {
    stop_usage(
      "{.file {folder}} is not a release, since it has no file {.file checksums.sha256}.",
      "Give the folder that holds {.file README.txt}, and unpack it first if it is an archive."
    )
  }
  damaged <- function(name, fault) {
    stop_data(
      "File {.file {name}} of the release in {.file {folder}} {fault}.",
      "Saving from a spreadsheet changes a file. Get the folder again from its custodian."
    )
  }
  lines <- readLines(listing, warn = FALSE)
  # Plain names only, so that the reader never leaves the folder.
  if (!all(grepl("^[0-9a-f]{64}  \\w[\\w.-]*$", lines, perl = TRUE, useBytes = TRUE))) {
    damaged(basename(listing), "has changed")
  }
  names <- substring(lines, 67)
  for (i in seq_along(lines)) {
    file <- file.path(folder, names[i])
    if (!utils::file_test("-f", file)) damaged(names[i], "is missing")
    if (cli::hash_file_sha256(file) != substr(lines[i], 1, 64)) damaged(names[i], "has changed")
  }
  function(name) if (name %in% names) file.path(folder, name) else damaged(name, "has no checksum")
}

read_utf8 <- function(file) {
  paste(readLines(file, warn = FALSE, encoding = "UTF-8"), collapse = "\n")
}

# Columns of text, with NA for an empty cell.
read_cells <- function(file) {
  cells <- utils::read.csv(
    file,
    header = FALSE, colClasses = "character", na.strings = "", encoding = "UTF-8", blank.lines.skip = FALSE
  )
  columns <- lapply(cells, from_cells)
  stats::setNames(lapply(columns, `[`, -1), vapply(columns, `[`, "", 1))
}

from_cells <- function(cells) {
  quoted <- which(startsWith(cells, "'"))
  text <- substring(cells[quoted], 2, nchar(cells[quoted]))
  for (character in c(";", "\t", "\r", "\n", "\\")) {
    text <- gsub(sprintf("\\%02X", utf8ToInt(character)), character, text, fixed = TRUE)
  }
  replace(cells, quoted, text)
}

read_copy <- function(file, specs, about) {
  cells <- read_cells(file)
  patient <- about$description[["patient"]]
  specs <- Map(complete_spec, specs, cells)
  values <- do.call(cbind, Map(parse_cells, cells, specs))
  columns <- decode_columns(values, specs, about$annotations$prototypes)
  owner <- if (is.null(patient)) seq_len(nrow(values)) else cells[[as.character(patient)]]
  new_table(with_constant_tags(columns, owner, about))
}

complete_spec <- function(spec, cells) {
  if (spec$type == "character") spec$levels <- unique(cells[!is.na(cells)])
  # R knows zones by name only. Any other shows the same instants in UTC.
  if (spec$type == "datetime" && !isTRUE(spec[["zone"]] %in% OlsonNames())) spec$zone <- "UTC"
  spec
}

# As decode_columns() takes them: codes from 1, and times in seconds.
parse_cells <- function(cells, spec) {
  day <- seconds_per[["days"]]
  switch(spec$type,
    character = ,
    factor = as.double(match(cells, spec$levels)),
    logical = as.double(cells == "TRUE"),
    date = as.double(as.Date(cells, "%Y-%m-%d")) * day,
    datetime = {
      whole <- as.double(as.POSIXct(substr(cells, 1, 19), "UTC", format = "%Y-%m-%dT%H:%M:%S"))
      whole + as.double(paste0("0", sub("Z", "", substring(replace(cells, is.na(cells), ""), 20))))
    },
    duration = round(parse_numbers(cells) * day * 1e6) / 1e6,
    parse_numbers(cells)
  )
}

# as.double() can miss the nearest double by one bit, and the JSON parser does not.
parse_numbers <- function(cells) {
  present <- !is.na(cells)
  numbers <- unlist(jsonlite::parse_json(paste0("[", paste(cells[present], collapse = ","), "]")))
  replace(rep(NA_real_, length(cells)), present, as.double(numbers))
}

# Results from lapply() lack what with() would have recorded.
as_fits_of_release <- function(fits, copies) {
  recorded <- attributes(with(copies, NULL))
  attributes(fits) <- c(recorded[names(recorded) != "names"], list(names = names(fits)))
  fits
}
