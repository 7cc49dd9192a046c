//! The library's tests. Add `-- --nocapture` for the figures that `docs/accuracy.md` reports.

mod bloom;
mod bloom_accuracy;
mod bloom_redis;
mod bloomier;
mod count_min;
mod cuckoo;
mod cuckoo_redis;
mod fields;
mod groups;
mod hyperloglog;
mod hyperloglog_accuracy;
mod items;
mod laws;
mod murmur;
mod recent_filter;
mod recent_filter_accuracy;
mod support;
mod t_digest;
mod t_digest_gaps;
mod t_digest_redis;
mod theta;
mod theta_accuracy;
mod top_k;
mod top_k_redis;
mod traffic;
mod windowed;
