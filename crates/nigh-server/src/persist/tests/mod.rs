mod damage;
mod fake_disk;
mod faults;

use std::sync::Arc;

use self::fake_disk::FakeDisk;
use super::Persistence;
use crate::engine::Engine;
use crate::session::Session;
use crate::{Config, Error};

/// A server without sockets or background threads, so that a test decides when anything happens.
struct Rig {
    engine: Engine,
    session: Session,
}

impl Rig {
    fn open(disk: &FakeDisk) -> Result<Self, Error> {
        let config = Config { max_memory: Some(64 << 20), ..Config::default() };
        let engine = Engine::durable(config, Arc::new(disk.clone()))?;
        Ok(Self { session: Session::new(&engine, Arc::default(), 0), engine })
    }

    fn persistence(&self) -> &Persistence {
        self.engine.persistence.as_ref().unwrap()
    }

    fn save(&self) -> std::io::Result<()> {
        self.persistence().save(&self.engine.store)
    }

    /// Runs commands separated by `; `, and gives what a connection would send back.
    fn say(&mut self, commands: &str) -> String {
        let input = commands.replace("; ", "\n") + "\n";
        let mut rest = input.as_bytes();
        while !rest.is_empty() {
            rest = &rest[self.session.take_turn(&self.engine, rest).consumed..];
        }
        self.session.commit(&self.engine);
        self.session.acknowledge(Ok(()));
        String::from_utf8_lossy(&std::mem::take(&mut self.session.output.bytes)).into()
    }
}
