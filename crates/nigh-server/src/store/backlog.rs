//! The values that a running snapshot still needs, though clients have changed their keys.

use std::sync::atomic::Ordering::Relaxed;

use nigh::host::Image;
use nigh_commands::{ModuleValue, Upload, dump};

use super::{Entry, Expiry, Memory, Value};

pub(crate) struct Captured {
    pub(crate) db: u8,
    pub(crate) key: Vec<u8>,
    pub(crate) expiry: Expiry,
    pub(crate) value: CapturedValue,
}

pub(crate) enum CapturedValue {
    String(Vec<u8>),
    /// As a DUMP payload.
    Set(Vec<u8>),
    Sketch(Image),
    Upload(Upload),
}

/// While `running`, an entry whose epoch is not the backlog's has yet to be captured.
#[derive(Default)]
pub(super) struct Backlog {
    pub(super) epoch: u32,
    pub(super) running: bool,
    pub(super) captured: Vec<Captured>,
    pub(super) bytes: usize,
}

impl Backlog {
    /// Must come before any change to `entry`.
    #[inline]
    pub(super) fn preserve(&mut self, db: u8, key: &[u8], entry: &mut Entry, memory: &Memory) {
        if self.running && entry.epoch != self.epoch {
            self.capture(db, key, entry, memory);
        }
    }

    #[cold]
    fn capture(&mut self, db: u8, key: &[u8], entry: &mut Entry, memory: &Memory) {
        entry.epoch = self.epoch;
        let value = match &entry.value {
            Value::String(bytes) => CapturedValue::String(bytes.clone()),
            Value::Set(set) => CapturedValue::Set(dump::of_set(set.members())),
            Value::Module(ModuleValue::Sketch(sketch)) => CapturedValue::Sketch(sketch.image()),
            Value::Module(ModuleValue::Upload(upload)) => {
                CapturedValue::Upload(Upload::clone(upload))
            }
        };
        let copied = match &value {
            CapturedValue::String(bytes) | CapturedValue::Set(bytes) => bytes.len(),
            CapturedValue::Sketch(image) => image.copied_bytes(),
            CapturedValue::Upload(_) => 0,
        };
        let bytes = size_of::<Captured>() + key.len() + copied;
        self.bytes += bytes;
        memory.captured.fetch_add(bytes, Relaxed);
        self.captured.push(Captured { db, key: key.to_vec(), expiry: entry.expiry, value });
    }
}
