destination: ../build/site

template:
  bootstrap: 5

articles:
  - title: Tutorials
    navbar: ~
    contents: [survdiff, releasing, inference, registry, planning, python]

reference:
  - title: Fit and simulate
    contents:
      - survdiff_fit
      - simulate.survdiff_model
      - summary.survdiff_model
      - survdiff_control
      - survdiff_privacy
      - survdiff_save
  - title: Analyse several copies
    contents: [with.survdiff_copies, survdiff_pool]
  - title: Judge a synthetic cohort
    contents: [survdiff_evaluate, plot.survdiff_evaluation, survdiff_report]
  - title: Installation
    contents: [survdiff_sitrep]
