//! The values that a running snapshot still needs, though clients have changed their keys.

use std::sync::Arc;

use nigh::host::Image;
use nigh::{Kind, Layout};
use nigh_commands::{ModuleValue, Upload};

use super::database::Database;
use super::memory::Retained;
use super::slot::SharedValue;
use super::string::FrozenString;
use super::{Entry, Expiry, Memory, Value};

/// A smaller value is copied, which spares it an allocation for as long as it lives.
const LEAST_SHARED: usize = 64 << 10;

pub(crate) struct Captured {
    pub(crate) db: u8,
    pub(crate) key: Vec<u8>,
    pub(crate) expiry: Expiry,
    pub(crate) value: CapturedValue,
    _copied: Retained,
}

pub(crate) enum CapturedValue {
    Copied(Value),
    Shared(Arc<SharedValue>),
    String(FrozenString),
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
    /// Databases that were emptied before the snapshot had walked them.
    pub(super) flushed: Vec<(u8, Database, Retained)>,
}

impl Backlog {
    /// Must come before any change to `entry`.
    #[inline]
    pub(super) fn preserve(&mut self, db: u8, key: &[u8], entry: &mut Entry, memory: &Arc<Memory>) {
        if self.running && entry.epoch != self.epoch {
            self.capture(db, key, entry, memory);
        }
    }

    #[cold]
    fn capture(&mut self, db: u8, key: &[u8], entry: &mut Entry, memory: &Arc<Memory>) {
        entry.epoch = self.epoch;
        let is_large = entry.value.memory_bytes() >= LEAST_SHARED;
        let value = match &*entry.value {
            // Only these have no array that an image could freeze.
            Value::Module(ModuleValue::Sketch(sketch)) => match (sketch.kind(), sketch.layout()) {
                (Kind::TDigest, _) | (Kind::TopK, Layout::Native) if is_large => {
                    CapturedValue::Shared(entry.value.share())
                }
                _ => CapturedValue::Sketch(sketch.image()),
            },
            Value::Module(ModuleValue::Upload(upload)) => {
                CapturedValue::Upload(Upload::clone(upload))
            }
            Value::String(_) if is_large => match entry.value.make_mut(memory) {
                Value::String(string) => CapturedValue::String(string.freeze(memory)),
                _ => unreachable!("it has just been a string"),
            },
            _ if is_large => CapturedValue::Shared(entry.value.share()),
            value => CapturedValue::Copied(value.clone()),
        };
        let copied = match &value {
            CapturedValue::Copied(value) => value.memory_bytes(),
            CapturedValue::Sketch(image) => image.copied_bytes(),
            CapturedValue::Shared(_) | CapturedValue::String(_) | CapturedValue::Upload(_) => 0,
        };
        // The rest is for the allocator's overhead and the list's spare room.
        let bytes = 2 * size_of::<Captured>() + key.len() + copied;
        self.bytes += bytes;
        let (key, expiry, _copied) = (key.to_vec(), entry.expiry, memory.retain(bytes));
        self.captured.push(Captured { db, key, expiry, value, _copied });
    }

    /// Captures and frees a key of an emptied database, and tells whether there was one.
    pub(super) fn drain_flushed(&mut self, memory: &Arc<Memory>) -> bool {
        let Some((db, database, retained)) = self.flushed.last_mut() else { return false };
        let Some((key, mut entry)) = database.entries.pop() else {
            self.flushed.pop();
            return true;
        };
        retained.release(entry.memory_bytes(&key));
        let db = *db;
        self.preserve(db, &key, &mut entry, memory);
        entry.value.hand_over(memory);
        true
    }
}
