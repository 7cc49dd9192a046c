//! A server without sockets, background threads or real files, so that a test or a fuzzer decides
//! when anything happens.

mod fake_disk;
mod samples;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

pub use self::fake_disk::FakeDisk;
pub use self::samples::{EVERY_KIND, TRAFFIC, USES, every_use};
use crate::engine::Engine;
use crate::persist::Persistence;
use crate::persist::record::{FILE_HEADER_LEN, HEADER_LEN, seal};
use crate::resp::encode_command;
use crate::session::{Pace, Session};
use crate::{Config, Error, recovery};

pub struct TestServer {
    pub(crate) engine: Engine,
    pub(crate) session: Session,
}

impl TestServer {
    pub const MEMORY: usize = 4 << 20;

    pub fn open(disk: &FakeDisk) -> Result<Self, Error> {
        let config = Config { max_memory: Some(Self::MEMORY), threads: 1, ..Config::default() };
        let engine = recovery::empty_engine(config);
        recovery::load(&engine, Arc::new(disk.clone()))?;
        Ok(Self { session: Session::new(&engine, Arc::default(), 0), engine })
    }

    pub(crate) fn persistence(&self) -> &Persistence {
        self.engine.persistence.get().expect("a test server has a disk")
    }

    pub fn save(&self) -> io::Result<()> {
        self.persistence().save(&self.engine.store)
    }

    /// Saves a snapshot to `disk`, which must be this server's, and gives the record of each key.
    pub fn saved_keys(&self, disk: &FakeDisk) -> BTreeSet<Vec<u8>> {
        self.save().expect("the disk works");
        let (_, snapshot) = disk.files().pop_last().expect("a snapshot sorts last");
        records(&snapshot).into_iter().map(|record| record.1.to_vec()).collect()
    }

    /// What a connection would send back, up to an incomplete request or one that closes it.
    pub fn feed(&mut self, mut input: &[u8]) -> Vec<u8> {
        loop {
            let turn = self.session.take_turn(&self.engine, input, Pace::Patient);
            input = &input[turn.consumed..];
            if turn.starved || turn.paused || self.session.state.client.interrupt.take().is_some() {
                break;
            }
        }
        self.session.commit(&self.engine);
        self.session.acknowledge(Ok(()));
        self.session.release_copies(&self.engine, 0);
        let store = &self.engine.store;
        store.memory.settle_released(|| store.garbage.collect());
        std::mem::take(&mut self.session.output.bytes)
    }

    pub fn call(&mut self, args: &[&[u8]]) -> Vec<u8> {
        let mut frame = Vec::new();
        encode_command(&mut frame, args);
        self.feed(&frame)
    }

    /// Runs commands separated by `; `.
    pub fn say(&mut self, commands: &str) -> String {
        String::from_utf8_lossy(&self.feed((commands.replace("; ", "\n") + "\n").as_bytes())).into()
    }
}

/// The offset and payload of each record of a valid log or snapshot.
pub fn records(file: &[u8]) -> Vec<(usize, &[u8])> {
    let next = |&(start, payload): &(usize, &[u8])| start + HEADER_LEN + payload.len() + 4;
    let at = |start: usize| {
        let len = u64::from_le_bytes(*file[start..].first_chunk()?) as usize;
        Some((start, &file[start + HEADER_LEN..][..len]))
    };
    std::iter::successors(at(FILE_HEADER_LEN as usize), |record| at(next(record))).collect()
}

/// `file` with other records, whose checksums hold.
pub fn with_payloads(file: &[u8], payloads: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut file = file[..FILE_HEADER_LEN as usize].to_vec();
    for payload in payloads {
        let mut record = [&[0; HEADER_LEN], payload.as_ref()].concat();
        seal(&mut record, file.len() as u64);
        file.extend(record);
    }
    file
}
