# Stata and SAS tell missing values apart by a letter, which haven keeps in the fifth byte of R's NA.

na_tags <- function(x) {
  tags <- rep(NA_character_, length(x))
  absent <- if (is.double(x) && !inherits(x, "integer64")) which(is.na(unclass(x)))
  bytes <- writeBin(as.double(unclass(x)[absent]), raw(), endian = "little")
  codes <- as.integer(matrix(bytes, 8)[5, ])
  replace(tags, absent[codes > 0], intToUtf8(codes[codes > 0], multiple = TRUE))
}

tagged_nas <- function(tags) {
  bytes <- matrix(writeBin(rep(NA_real_, length(tags)), raw(), endian = "little"), 8)
  bytes[5, ] <- as.raw(vapply(tags, utf8ToInt, 0L))
  readBin(as.vector(bytes), "double", length(tags), endian = "little")
}

smallest_group <- 5

# Each tag's share of the missing values, too coarse to give a count away. A rare tag is left out.
tag_shares <- function(x) {
  counts <- table(na_tags(x))
  counts <- counts[counts >= smallest_group]
  if (length(counts) > 0) as.list(round(c(counts) / sum(is.na(x)), 2))
}

# The rows come in random order, so an even sequence shares the tags out without random numbers.
with_tags <- function(values, shares) {
  absent <- which(is.na(values))
  golden <- (absent * (sqrt(5) - 1) / 2) %% 1
  chosen <- findInterval(golden, cumsum(unlist(shares))) + 1
  replace(values, absent, c(tagged_nas(names(shares)), NA_real_)[chosen])
}

# What `newdata` fixes comes back as it was given, tags included.
with_given_tags <- function(columns, newdata, prototypes) {
  for (name in names(newdata)) {
    tags <- na_tags(newdata[[name]])
    if (!is.null(prototypes[[name]]$tags)) {
      values <- unclass(columns[[name]])
      values[is.na(values)] <- NA_real_
      values[!is.na(tags)] <- tagged_nas(tags[!is.na(tags)])
      columns[[name]] <- `attributes<-`(values, attributes(columns[[name]]))
    }
  }
  columns
}
