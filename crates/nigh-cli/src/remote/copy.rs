//! Copies the keys of one SCAN page, the small ones together and the large ones one by one.

use anyhow::Result;

use super::abilities::Abilities;
use super::chunks::{Chunks, Dialect};
use super::report::Report;
use super::server::Server;
use super::slots::is_partial_name;
use super::target::{Fate, Parcel, Target};
use super::values::{self, Dump, Shape};
use super::{PerKey, Skip, payload, per_key};

pub(super) struct Copier<'a> {
    pub(super) source: &'a mut Server,
    pub(super) source_abilities: &'a Abilities,
    pub(super) target: &'a mut Target,
    pub(super) report: &'a mut Report,
}

impl Copier<'_> {
    pub(super) fn copy(&mut self, keys: &[&[u8]]) -> Result<()> {
        let (mut small, mut large) = (Vec::new(), Vec::new());
        for (&key, found) in keys.iter().zip(values::shapes(self.source, keys)?) {
            match found.and_then(|found| found.map(|shape| self.admit(key, shape)).transpose()) {
                Ok(Some(shape)) if shape.is_large() => large.push((key, shape)),
                Ok(Some(shape)) => small.push((key, shape)),
                Ok(None) => self.report.record(key, Ok(Fate::Vanished)),
                Err(skip) => self.report.record(key, Err(skip)),
            }
        }
        for batch in values::batches(&small, |(_, shape)| shape.bytes) {
            self.copy_whole(batch)?;
        }
        for (key, shape) in large {
            self.report.begin_large(key, shape.bytes);
            match per_key(self.copy_chunks(key, &shape))?.transpose() {
                Some(fate) => self.report.record(key, fate),
                None => self.copy_whole(&[(key, shape)])?,
            }
            self.report.end_large();
        }
        Ok(())
    }

    fn admit(&self, key: &[u8], shape: Shape) -> PerKey<Shape> {
        if is_partial_name(key) {
            return Err(Skip("it is part of an unfinished transfer to the source".into()));
        }
        self.target.require_type(&shape.key_type).map(|()| shape)
    }

    fn copy_whole(&mut self, batch: &[(&[u8], Shape)]) -> Result<()> {
        let keys: Vec<_> = batch.iter().map(|(key, _)| *key).collect();
        let mut parcels = Vec::new();
        for ((key, shape), found) in batch.iter().zip(values::dumps(self.source, &keys)?) {
            let parcel = |Dump { payload, expiry }| {
                let payload = payload::portable(payload, &shape.key_type)?;
                Ok(Parcel { key, shape: shape.clone(), dump: Dump { payload, expiry } })
            };
            match found.and_then(|found| found.map(parcel).transpose()) {
                Ok(Some(parcel)) => parcels.push(parcel),
                Ok(None) => self.report.record(key, Ok(Fate::Vanished)),
                Err(skip) => self.report.record(key, Err(skip)),
            }
        }
        for (parcel, fate) in parcels.iter().zip(self.target.store(&parcels)?) {
            self.report.record(parcel.key, fate);
        }
        Ok(())
    }

    /// `None` if the key must go whole.
    fn copy_chunks(&mut self, key: &[u8], shape: &Shape) -> Result<Option<Fate>> {
        let spoken = Dialect::of(&shape.key_type, self.source_abilities);
        let Some(dialect) = self.target.dialect(shape).filter(|dialect| spoken == Some(*dialect))
        else {
            return Ok(None);
        };
        let Some(expiry) = values::expiry(self.source, key)? else {
            return Ok(Some(Fate::Vanished));
        };
        self.target.store_chunks(key, shape, &mut Chunks::Key(self.source, key, dialect), expiry)
    }
}
