"""Each figure in words, under the question that it helps to answer."""

SECTIONS = {
    "Is anyone exposed?": {
        "copied_patients": "Number of real patients with an exact copy",
        "copied_share": "Share of real patients with an exact copy",
        "identical_share": "Share of synthetic rows that equal a real row",
        "near_copy_share": "Share of synthetic rows very near a real row",
        "twin_share": "Share of real patients with a synthetic twin",
        "rare_label_auc": "How often a rare label points to its own patient",
        "member_auc": "How often nearness tells who was in the cohort",
        "density_auc": "How often recurring numbers tell who was in it",
        "outlier_auc": "How often nearness tells it for unusual patients",
        "found_share": "Share of patients found, at 1% false accusations",
        "exposed_share": "Share of patients with a very near synthetic row",
        "dcr_share": "Share of rows nearer to the cohort than the holdout",
        "nn_distance_ratio": "Nearest over next nearest patient (higher is better)",
        "attribute_inference": "Share of hidden values that are guessed right",
        "linkability": "Share of records whose two halves can be linked",
        "unique_share": "Share of patients unique on the keys who reappear",
        "key_inference": "Share of their other values that a match gives",
    },
    "Do analyses agree?": {
        "hr_error": "Mean gap in hazard ratios, in real standard errors",
        "ci_overlap": "Overlap of their 95% intervals (higher is better)",
        "c_index": "Ranking of held-out patients, Harrell's C (higher is better)",
        "c_index_uno": "Ranking of held-out patients, Uno's C (higher is better)",
        "brier": "Error in predicting held-out patients (Brier score)",
        "km_gap": "Largest gap between the survival curves",
        "km_mse": "Mean squared gap between the survival curves",
        "rmst_gap": "Gap in mean survival, as a share of follow-up",
        "censoring_gap": "Largest gap between the censoring curves",
        "incidence_gap": "Largest gap in any cause's cumulative incidence",
        "event_time_divergence": "Gap between patients with events at the same time",
        "shape": "Mean gap between a column's two distributions",
        "js": "The same as a Jensen-Shannon distance",
        "js_paper": "That distance, smoothed as in the method's paper",
        "wasserstein": "Gap between whole rows (Sinkhorn divergence)",
        "corr_error": "Mean gap between rank correlations",
    },
    "Are the rows possible?": {"impossible_share": "Share of rows that no patient could have"},
}
MEANINGS = {name: meaning for section in SECTIONS.values() for name, meaning in section.items()}

VERDICTS = {
    "reversed": "clear in both tables, in opposite directions",
    "lost": "clear in the real cohort, and less than half as strong in the synthetic rows",
    "invented": "clear in the synthetic rows only, and less than half as strong in the real cohort",
    "changed": "much stronger or weaker in the synthetic rows",
    "too noisy": "different, but another draw of as many rows might agree",
    "kept": "much the same in both",
}
