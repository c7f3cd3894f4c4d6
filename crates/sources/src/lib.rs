//! Trackers and feeds, read into facts for weir.
