# One run of a simulation study: a fit and a draw.
one_run <- function(seed) {
  control <- survdiff::survdiff_control(epochs = 10, calibrate = FALSE)
  fit <- survdiff::survdiff_fit(Surv(time, status) ~ ., survival::veteran, seed = seed, control = control)
  stats::simulate(fit, seed = seed)
}
environment(one_run) <- globalenv()
serial <- lapply(1:2, one_run)

# One new process serves both tests, since it takes seconds to start Python.
worker <- parallel::makePSOCKcluster(1, master = "localhost")
withr::defer(parallel::stopCluster(worker))
parallel::clusterCall(worker, eval, call(".libPaths", .libPaths()))

test_that("an RDS file gives the same rows in a new R process, which starts Python only to simulate", {
  file <- withr::local_tempfile()
  saveRDS(lung_fit, file)
  reopen <- function(file) {
    library(survdiff)
    fit <- readRDS(file)
    print(summary(fit))
    survdiff_pool(list(stats::lm(dist ~ speed, datasets::cars)), n_real = 50)
    started <- reticulate::py_available()
    list(started = started, rows = stats::simulate(fit, seed = 1))
  }
  environment(reopen) <- globalenv()
  result <- parallel::clusterCall(worker, reopen, file)[[1]]
  expect_false(result$started)
  expect_identical(result$rows, simulate(lung_fit, seed = 1))
})

test_that("a socket worker fits, and simulates from a model sent to it, as this process does", {
  expect_identical(parallel::parLapply(worker, 1:2, one_run), serial)
  expect_identical(
    parallel::parLapply(worker, list(lung_fit, lung_fit), simulate, seed = 3),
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
