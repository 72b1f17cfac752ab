"""Reading the exports of labelling tools and trackers, and the nested cells of any table."""
