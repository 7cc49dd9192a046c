//! Compares the columns of the files that are read together.

use anyhow::{Result, anyhow, ensure};

use crate::columns::{Selection, loosely};
use crate::message::listed;
use crate::source::{Origin, Progress};

#[derive(Default)]
pub(super) struct Schemas {
    /// The first file's name, and its columns if all of its rows have the same.
    first: Option<(String, Option<Vec<Vec<u8>>>)>,
    has_noted: bool,
}

impl Schemas {
    /// The files of a folder are one table. Those that are named one by one may each have their own form.
    pub(super) fn compare(
        &mut self,
        origin: &Origin<'_>,
        names: Option<Vec<Vec<u8>>>,
        selection: &Selection,
        progress: &Progress,
    ) -> Result<()> {
        let (first, first_names) =
            self.first.get_or_insert_with(|| (origin.name.clone(), names.clone()));
        let is_one_table =
            origin.file.is_in_folder || origin.is_in_archive || selection.is_everything;
        let Some((ours, theirs)) =
            names.as_ref().zip(first_names.as_ref()).filter(|_| is_one_table)
        else {
            return Ok(());
        };
        let [mut our_set, mut their_set] =
            [ours, theirs].map(|it| Vec::from_iter(it.iter().map(|name| loosely(name))));
        let (name, our_list, their_list) = (&origin.name, listed(ours), listed(theirs));
        let difference = format!("{name} has the columns {our_list}, and {first} has {their_list}");
        let is_same_place = |at: usize| our_set.get(at) == their_set.get(at);
        ensure!(
            selection.positions().all(is_same_place),
            "{difference}: pick columns by their names"
        );
        our_set.sort();
        their_set.sort();
        if our_set != their_set && !std::mem::replace(&mut self.has_noted, true) {
            progress.note(difference);
        }
        Ok(())
    }

    /// Adds the first file to the error of a later one that lacks what is wanted.
    pub(super) fn explain(&self, origin: &Origin<'_>, error: anyhow::Error) -> anyhow::Error {
        match self.first.as_ref().filter(|(first, _)| *first != origin.name) {
            Some((first, Some(names))) => {
                anyhow!("{error:#}; {first} has the columns {}", listed(names))
            }
            Some((first, None)) => anyhow!("{error:#}; {first} could be read"),
            None => error,
        }
    }
}

/// A column without a name goes by its number, and one that repeats a name by both.
pub(super) fn made_distinct(mut names: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    for at in 0..names.len() {
        while names[at].is_empty() || names[..at].contains(&names[at]) {
            let gap = if names[at].is_empty() { "" } else { " " };
            names[at].extend(format!("{gap}({})", at + 1).bytes());
        }
    }
    names
}
