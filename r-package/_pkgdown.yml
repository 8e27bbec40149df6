destination: ../build/site

# The template for Bootstrap 5 downloads scripts as it builds, so it fails with no network.
template:
  bootstrap: 3

# The sidebar looks the package's name up on CRAN, where it is not ours.
home:
  sidebar: false

articles:
  - title: Tutorials
    navbar: ~
    contents: [survdiff, releasing, inference, registry, planning, python, histories, adam]

reference:
  - title: Fit and simulate
    contents:
      - survdiff_fit
      - survdiff_table
      - simulate.survdiff_model
      - summary.survdiff_model
      - survdiff_control
      - survdiff_privacy
      - survdiff_interval_widths
      - survdiff_save
  - title: Analyse several copies
    contents: [with.survdiff_copies, survdiff_pool, survdiff_contrast]
  - title: Plan a trial
    contents: [survdiff_trial, survdiff_power, survdiff_sample_size]
  - title: Judge a synthetic cohort
    contents: [survdiff_evaluate, plot.survdiff_evaluation, survdiff_report]
  - title: Release a cohort
    contents: [survdiff_release, survdiff_read_release]
  - title: Installation
    contents: [survdiff_sitrep]
