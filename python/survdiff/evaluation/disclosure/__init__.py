"""Does the synthetic table tell more about the patients who were learnt from than about others?"""
