//! Carries a value's fields to and from the host's RDB files, DUMP payloads and DEBUG DIGEST.

#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ptr::null_mut;
use std::slice;

use nigh::host::{FieldSink, FieldSource};
use nigh::{Error, ErrorKind};
use valkey_module::raw::{RedisModuleDigest, RedisModuleIO};

use crate::host::{api, start};

/// A long string's memory goes back to the system this much at a time. It is a multiple of any page.
const PART_LEN: usize = 2 << 20;

/// Each of these three holds a handle that the host passed to the running callback.
pub(crate) struct Saver(pub(crate) *mut RedisModuleIO);

pub(crate) struct Digester(pub(crate) *mut RedisModuleDigest);

pub(crate) struct Loader {
    io: *mut RedisModuleIO,
    /// The last string, which is ours to free.
    buffer: *mut c_char,
}

impl FieldSink for Saver {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: the handle is live.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) }
    }

    fn double(&mut self, value: f64) {
        // SAFETY: the handle is live.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) }
    }

    fn string(&mut self, bytes: &[u8]) {
        // SAFETY: the handle is live, and the host only reads the bytes.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, start(bytes), bytes.len()) }
    }
}

impl FieldSink for Digester {
    fn unsigned(&mut self, value: u64) {
        self.string(&value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, bytes: &[u8]) {
        // SAFETY: the handle is live, and the host only reads the bytes.
        unsafe { api!(RedisModule_DigestAddStringBuffer)(self.0, start(bytes), bytes.len()) }
    }
}

impl Loader {
    pub(crate) fn new(io: *mut RedisModuleIO) -> Self {
        Self { io, buffer: null_mut() }
    }

    fn checked<T>(&self, value: T) -> nigh::Result<T> {
        // SAFETY: the handle is live.
        match unsafe { api!(RedisModule_IsIOError)(self.io) } {
            0 => Ok(value),
            _ => Err(Error::new(ErrorKind::Corrupt, "a field is missing or of the wrong type")),
        }
    }

    fn free_buffer(&mut self) {
        // SAFETY: it is null or from the host's allocator, and `&mut self` shows it is not borrowed.
        unsafe { api!(RedisModule_Free)(self.buffer.cast()) };
        self.buffer = null_mut();
    }
}

impl FieldSource for Loader {
    fn unsigned(&mut self) -> nigh::Result<u64> {
        // SAFETY: the handle is live.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.io) })
    }

    fn double(&mut self) -> nigh::Result<f64> {
        // SAFETY: the handle is live.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.io) })
    }

    fn string(&mut self) -> nigh::Result<&[u8]> {
        self.free_buffer();
        let mut len = 0;
        // SAFETY: the handle is live.
        self.buffer = unsafe { api!(RedisModule_LoadStringBuffer)(self.io, &mut len) };
        if self.buffer.is_null() {
            return self.checked(&[]);
        }
        // SAFETY: the buffer has `len` bytes, and lives until the next `&mut self`.
        self.checked(unsafe { slice::from_raw_parts(self.buffer.cast(), len) })
    }

    fn string_in_parts(
        &mut self,
        take: &mut dyn FnMut(&[u8], usize) -> nigh::Result<()>,
    ) -> nigh::Result<()> {
        let (len, mut done) = (self.string()?.len(), 0);
        while done < len {
            let start = self.buffer.wrapping_add(done);
            let part_len = (len - done).min(PART_LEN - start.addr() % PART_LEN);
            // SAFETY: the part lies within the buffer.
            take(unsafe { slice::from_raw_parts(start.cast(), part_len) }, len)?;
            if part_len == PART_LEN {
                // SAFETY: these are whole pages of our buffer, which are not read again.
                unsafe { libc::madvise(start.cast(), PART_LEN, libc::MADV_DONTNEED) };
            }
            done += part_len;
        }
        self.free_buffer();
        Ok(())
    }
}

impl Drop for Loader {
    fn drop(&mut self) {
        self.free_buffer();
    }
}
