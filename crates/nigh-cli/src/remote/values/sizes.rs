//! A value's size from its own commands, for a server that blocks MEMORY USAGE.

use std::collections::HashMap;

use nigh_commands::ModuleType;
use redis::{Value, from_redis_value};

use super::KeyType;

/// A guess at a set's member, with its overhead.
const MEMBER_BYTES: u64 = 64;

pub(super) fn command(key_type: &KeyType) -> &'static str {
    match key_type {
        KeyType::String | KeyType::Other(_) => "STRLEN",
        KeyType::Set => "SCARD",
        KeyType::Module(ModuleType::Bloom) => "BF.INFO",
        KeyType::Module(ModuleType::Cuckoo) => "CF.INFO",
        KeyType::Module(ModuleType::CountMin) => "CMS.INFO",
        KeyType::Module(ModuleType::TopK) => "TOPK.INFO",
        KeyType::Module(ModuleType::TDigest) => "TDIGEST.INFO",
        KeyType::Module(ModuleType::Native) => "SKETCH.INFO",
    }
}

/// From the reply to [`command`].
pub(super) fn estimate(key_type: &KeyType, reply: Value) -> u64 {
    let number = |value: &Value| if let Value::Int(number) = value { *number as u64 } else { 0 };
    let KeyType::Module(module_type) = key_type else {
        return number(&reply) * if *key_type == KeyType::Set { MEMBER_BYTES } else { 1 };
    };
    let fields: HashMap<String, Value> = from_redis_value(reply).unwrap_or_default();
    let field = |name| fields.get(name).map_or(0, number);
    match module_type {
        ModuleType::Bloom | ModuleType::Cuckoo => field("Size"),
        ModuleType::CountMin => 4 * field("width") * field("depth"),
        ModuleType::TopK => 8 * field("width") * field("depth") + MEMBER_BYTES * field("k"),
        ModuleType::TDigest => field("Memory usage"),
        ModuleType::Native => field("bytes"),
    }
}
