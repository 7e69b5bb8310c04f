"""`fastnet.compare`: train with several losses on one data set, on equal terms, and rank them."""
