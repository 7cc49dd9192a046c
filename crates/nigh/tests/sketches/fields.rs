//! A stand-in for the host through which Redis-layout sketches are saved and loaded.

use std::collections::VecDeque;

use nigh::host::{FieldSink, FieldSource, Loading, RedisFields};
use nigh::{Error, ErrorKind, Result};

/// Redis's default settings.
pub(crate) const LOADING: Loading =
    Loading { version: 4, cuckoo_bucket_size: 2, cuckoo_max_iterations: 20, cuckoo_expansion: 1 };

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Field {
    Unsigned(u64),
    Double(f64),
    String(Vec<u8>),
}

#[derive(Clone, Default)]
struct Fields {
    queue: VecDeque<Field>,
    lent: Vec<u8>,
}

impl FieldSink for Fields {
    fn unsigned(&mut self, value: u64) {
        self.queue.push_back(Field::Unsigned(value));
    }

    fn double(&mut self, value: f64) {
        self.queue.push_back(Field::Double(value));
    }

    fn string(&mut self, bytes: &[u8]) {
        self.queue.push_back(Field::String(bytes.to_vec()));
    }
}

fn wrong_field<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Corrupt, "wrong field"))
}

impl FieldSource for Fields {
    fn unsigned(&mut self) -> Result<u64> {
        let Some(Field::Unsigned(value)) = self.queue.pop_front() else { return wrong_field() };
        Ok(value)
    }

    fn double(&mut self) -> Result<f64> {
        let Some(Field::Double(value)) = self.queue.pop_front() else { return wrong_field() };
        Ok(value)
    }

    fn string(&mut self) -> Result<&[u8]> {
        let Some(Field::String(bytes)) = self.queue.pop_front() else { return wrong_field() };
        self.lent = bytes;
        Ok(&self.lent)
    }
}

pub(crate) fn save(sketch: &impl RedisFields) -> Vec<Field> {
    let mut fields = Fields::default();
    sketch.save_fields(&mut fields);
    fields.queue.into()
}

pub(crate) fn load<S: RedisFields>(fields: &[Field], loading: Loading) -> Result<S> {
    S::load_fields(&mut Fields { queue: fields.to_vec().into(), lent: Vec::new() }, &loading)
}
