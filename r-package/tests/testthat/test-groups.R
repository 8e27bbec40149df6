test_that("many rare labels come back as a last level, with a contrast of its own", {
  site <- c(paste("clinic", 1:30), rep(c("north", "south"), length.out = nrow(veteran) - 30))
  data <- data.frame(veteran[c("time", "status")], text = site, site = factor(site))
  contrasts(data$site) <- contr.sum(32)
  fit <- quiet_fit(Surv(time, status) ~ ., data)
  drawn <- simulate(fit, n = 500, seed = 1)

  expect_setequal(drawn$text, c("north", "south", "(other)"))
  expect_setequal(as.character(drawn$site), c("north", "south", "(other)"))
  expect_identical(levels(drawn$site), c(levels(data$site), "(other)"))
  expect_equal(contrasts(drawn$site)[1:32, 1:31], contrasts(data$site))
  expect_equal(qr(cbind(1, contrasts(drawn$site)))$rank, 33)
  expect_identical(summary(fit)$grouped, c(text = "(other)", site = "(other)"))

  given <- suppressWarnings(simulate(fit, newdata = data[1:3, "site", drop = FALSE], seed = 1))
  expect_identical(as.character(given$site), site[1:3])
})
