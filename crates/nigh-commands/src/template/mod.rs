//! Templates: how a write creates a missing key whose name matches a pattern.
//!
//! The journal hears of the reserve command and of the expiry that a template has led to, so a replay
//! consults no template. A host has one set of them for all of its databases.

mod command;
mod creation;
mod definition;
mod sources;
mod usage;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use nigh::host::{FieldSink, FieldSource};

pub use self::command::{SPEC, SUBCOMMANDS, Subcommand, Target, subcommand};
pub use self::definition::Template;

/// They are kept in the order of their precedence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Templates {
    all: Vec<Template>,
    /// In milliseconds. A key that expires later than this from now needs no matching.
    longest_idle: u64,
}

impl Templates {
    /// The most that a host takes. With the limit on a pattern, it bounds the time of a match.
    pub const MOST: usize = 256;

    pub fn all(&self) -> &[Template] {
        &self.all
    }

    pub fn with_pattern(&self, pattern: &[u8]) -> Option<&Template> {
        self.all.iter().find(|template| template.pattern() == pattern)
    }

    fn for_key(&self, key: &[u8]) -> Option<&Template> {
        self.all.iter().find(|template| crate::glob::matches(template.pattern(), key))
    }

    /// It replaces any with the same pattern.
    pub fn insert(&mut self, template: Template) {
        self.remove(template.pattern());
        self.longest_idle = self.longest_idle.max(template.idle().unwrap_or(0));
        let place = self.all.partition_point(|other| other.precedence() < template.precedence());
        self.all.insert(place, template);
    }

    fn remove(&mut self, pattern: &[u8]) {
        self.all.retain(|template| template.pattern() != pattern);
        self.longest_idle = self.all.iter().filter_map(Template::idle).max().unwrap_or(0);
    }

    /// As the module's data in an RDB file.
    pub fn save(&self, out: &mut dyn FieldSink) {
        out.unsigned(self.all.len() as u64);
        self.all.iter().for_each(|template| out.string(&template.to_bytes()));
    }

    pub fn load(input: &mut dyn FieldSource) -> nigh::Result<Self> {
        let (mut templates, count) = (Self::default(), input.unsigned()?);
        if count > Self::MOST as u64 {
            return Err(nigh::Error::new(nigh::ErrorKind::Corrupt, "there are too many templates"));
        }
        for _ in 0..count {
            templates.insert(Template::from_bytes(input.string()?)?);
        }
        Ok(templates)
    }
}

/// A host's templates. The host lets only one command at a time change them.
#[derive(Default)]
pub struct SharedTemplates {
    /// Spares a host without templates the lock.
    any: AtomicBool,
    current: Mutex<Option<Arc<Templates>>>,
}

impl SharedTemplates {
    pub const fn new() -> Self {
        Self { any: AtomicBool::new(false), current: Mutex::new(None) }
    }

    /// `None` if there are none.
    #[inline]
    pub fn get(&self) -> Option<Arc<Templates>> {
        let locked = || self.current.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.any.load(Relaxed).then(locked)?
    }

    /// Changes a copy, so that commands which are running keep what they began with.
    pub fn update<T>(&self, change: impl FnOnce(&mut Templates) -> T) -> T {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let mut templates = current.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        let result = change(&mut templates);
        *current = (!templates.all.is_empty()).then(|| Arc::new(templates));
        self.any.store(current.is_some(), Relaxed);
        result
    }
}
