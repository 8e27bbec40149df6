# One run of a simulation study: a fit and a draw.
one_run <- function(seed) {
  control <- survdiff::survdiff_control(epochs = 10, calibrate = FALSE)
  fit <- survdiff::survdiff_fit(Surv(time, status) ~ ., survival::veteran, seed = seed, control = control)
  stats::simulate(fit, seed = seed)
}
environment(one_run) <- globalenv()
serial <- lapply(1:2, one_run)

test_that("socket workers fit, and simulate from a model sent to them, as this process does", {
  cluster <- parallel::makePSOCKcluster(2, master = "localhost")
  withr::defer(parallel::stopCluster(cluster))
  parallel::clusterCall(cluster, eval, call(".libPaths", .libPaths()))
  expect_identical(parallel::parLapply(cluster, 1:2, one_run), serial)
  expect_identical(
    parallel::parLapply(cluster, list(lung_fit, lung_fit), simulate, seed = 3),
    rep(list(simulate(lung_fit, seed = 3)), 2)
  )
})

test_that("forked workers fit and simulate after the parent has run torch on several threads", {
  skip_on_os("windows")
  forked <- callr::r(function(one_run) {
    # Wide enough for torch to start its threads, which a fork does not inherit.
    control <- survdiff::survdiff_control(steps = 2, calibrate = FALSE, width = 512, threads = 0)
    wide <- survdiff::survdiff_fit(Surv(time, status) ~ ., survival::veteran, seed = 1, control = control)
    draw <- function(seed) stats::simulate(wide, n = 50, seed = seed)
    draw(1)
    list(runs = parallel::mclapply(1:2, one_run), draws = parallel::mclapply(1:2, draw))
  }, list(one_run), env = c(callr::rcmd_safe_env(), OMP_NUM_THREADS = "2", MC_CORES = "2"), timeout = 300)
  expect_identical(forked$runs, serial)
  expect_identical(lapply(forked$draws, dim), rep(list(c(50L, 8L)), 2))
})
