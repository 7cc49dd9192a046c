//! The real binary's migrate, push and pull, against servers in this process. Clusters and other
//! engines are in `tests/python/test_migrate.py`.

#[path = "../../../nigh-server/tests/support/mod.rs"]
mod support;

mod access;
mod files;
mod harness;
mod keys;
mod large;
mod proxy;
mod redis_bloom;
