//! Makes one server's DUMP payload fit for another, and compares payloads by what they mean.

use nigh::host::FieldSink;
use nigh::{Layout, Sketch, TDigest};
use nigh_commands::dump::{self, Restored};
use nigh_commands::{ModuleType, ModuleValue, Settings};

use super::values::{KeyType, Shape};
use super::{PerKey, Skip};
use crate::time;

/// The cached count in a HyperLogLog string, which PFCOUNT rewrites.
const HYLL_CACHE: std::ops::Range<usize> = 8..16;

fn unreadable() -> Skip {
    Skip::new("its DUMP payload is damaged, or of a version that this release does not know".into())
}

fn decode(payload: &[u8]) -> PerKey<Restored> {
    dump::restore(payload, &Settings::DEFAULT).map_err(|_| unreadable())
}

pub(super) fn to_sketch(payload: &[u8]) -> PerKey<Sketch> {
    match decode(payload)? {
        Restored::Module(ModuleValue::Sketch(sketch)) => Ok(sketch),
        Restored::Module(ModuleValue::Upload(_)) => {
            Err(Skip::new("the sketch is incomplete: not all of its chunks are loaded".into()))
        }
        Restored::String(bytes) if bytes.starts_with(b"HYLL") => {
            let counter = nigh::redis::HyperLogLog::from_redis_value(bytes);
            counter.map(Sketch::from).map_err(|error| Skip::new(error.to_string()))
        }
        Restored::String(_) | Restored::Set(_) => Err(Skip::new("it is not a sketch".into())),
    }
}

pub(super) fn to_members(payload: &[u8]) -> PerKey<Vec<Vec<u8>>> {
    match decode(payload)? {
        Restored::Set(members) => Ok(members),
        _ => Err(Skip::new("it is not a set".into())),
    }
}

pub(super) fn of_sketch(sketch: Sketch) -> Vec<u8> {
    match sketch {
        Sketch::RedisHyperLogLog(counter) => dump::of_string(counter.as_redis_value()),
        sketch => dump::of_module_value(&ModuleValue::Sketch(sketch)),
    }
}

pub(super) fn key_type_of(sketch: &Sketch) -> KeyType {
    match sketch {
        Sketch::RedisHyperLogLog(_) => KeyType::String,
        sketch => KeyType::Module(ModuleType::of(sketch)),
    }
}

pub(super) fn shape_of(sketch: &Sketch) -> Shape {
    Shape { key_type: key_type_of(sketch), bytes: sketch.memory_bytes() as u64 }
}

/// Only a t-digest has no hash, and so can change its layout. Any other sketch stays as it is.
pub(super) fn converted(sketch: Sketch, layout: Layout) -> PerKey<Sketch> {
    let converted = match (sketch, layout) {
        (Sketch::TDigest(digest), Layout::Redis) => digest.to_redis().map(Sketch::from),
        (Sketch::RedisTDigest(digest), Layout::Native) => {
            TDigest::from_redis(&digest).map(Sketch::from)
        }
        (sketch, _) => Ok(sketch),
    };
    converted.map_err(|error| Skip::new(error.to_string()))
}

/// The payload with a footer that every server accepts.
pub(super) fn portable(mut payload: Vec<u8>, key_type: &KeyType) -> PerKey<Vec<u8>> {
    // RedisBloom leaves out a digest's only observation, and cuts Top-K items short of their stated
    // lengths. Our reader mends both.
    if matches!(key_type, KeyType::Module(ModuleType::TDigest | ModuleType::TopK)) {
        return to_sketch(&payload).map(of_sketch);
    }
    // A newer version is taken only if we can read all of its value.
    let Ok(body) = dump::unseal(&payload) else {
        return Ok(match decode(&payload)? {
            Restored::String(bytes) => dump::of_string(&bytes),
            Restored::Set(members) => dump::of_set(members.iter().map(Vec::as_slice)),
            Restored::Module(value) => dump::of_module_value(&value),
        });
    };
    // The body ends before the footer, and begins after any metadata of other modules.
    let (start, len) = (body.as_ptr().addr() - payload.as_ptr().addr(), body.len());
    payload.truncate(start + len);
    payload.drain(..start);
    Ok(dump::seal(payload))
}

/// RedisBloom loads a Top-K's empty item as no item with a count, which it cannot list.
pub(super) fn has_empty_top_item(payload: &[u8]) -> bool {
    matches!(to_sketch(payload), Ok(Sketch::RedisTopK(top)) if top.top().iter().any(|(item, _)| item.is_empty()))
}

/// Servers differ in version, compression, the encoding and order of sets, and when they free panes.
pub(super) fn same_value(a: &[u8], b: &[u8]) -> bool {
    dump::unseal(a).is_ok_and(|body| dump::unseal(b) == Ok(body))
        || essence(a).is_some_and(|value| essence(b) == Some(value))
        || to_sketch(a).is_ok_and(|a| to_sketch(b).is_ok_and(|b| a.is_same_window(&b, time::now())))
}

#[derive(PartialEq)]
enum Essence {
    Value(Restored),
    Fields(ModuleType, Vec<Vec<u8>>),
}

/// The value without what a server may change by loading or reading it.
fn essence(payload: &[u8]) -> Option<Essence> {
    let mut value = decode(payload).ok()?;
    match &mut value {
        Restored::Set(members) => members.sort_unstable(),
        Restored::String(bytes) if nigh::host::hyll::is_valid(bytes) => bytes[HYLL_CACHE].fill(0),
        Restored::Module(top @ ModuleValue::Sketch(Sketch::RedisTopK(_))) => {
            let mut fields = Fields(Vec::new());
            top.save(&mut fields);
            // After k, width, depth, decay and the table comes the heap. Where its first entry has
            // our random generator, RedisBloom writes an address.
            fields.0[5][8..16].fill(0);
            return Some(Essence::Fields(ModuleType::TopK, fields.0));
        }
        Restored::Module(digest @ ModuleValue::Sketch(Sketch::RedisTDigest(_))) => {
            let mut fields = Fields(Vec::new());
            digest.save(&mut fields);
            // The seventh counts its compressions, which reads and saves cause too.
            fields.0[6].clear();
            return Some(Essence::Fields(ModuleType::TDigest, fields.0));
        }
        _ => {}
    }
    Some(Essence::Value(value))
}

struct Fields(Vec<Vec<u8>>);

impl FieldSink for Fields {
    fn unsigned(&mut self, value: u64) {
        self.string(&value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.0.push(bytes.to_vec());
    }
}
