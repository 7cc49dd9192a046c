//! The real binary's migrate, keys, push and pull, against servers in this process. Clusters and other
//! engines are in `tests/python/test_migrate.py`.

#[path = "../../../nigh-server/tests/support/mod.rs"]
mod support;

mod access;
mod differences;
mod files;
mod harness;
mod keys;
mod large;
mod listing;
mod merge;
mod proxy;
mod rdb;
mod redis_bloom;
