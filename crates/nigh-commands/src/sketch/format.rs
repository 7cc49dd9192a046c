//! The formats of SKETCH.IMPORT and SKETCH.EXPORT.

use std::borrow::Cow;

use nigh::{Import, ItemRule, Sketch, ValueType};

use crate::{Context, Outcome, args};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Format {
    #[default]
    Nigh,
    DataSketches,
}

impl Format {
    pub(super) fn named(name: &[u8]) -> Outcome<Self> {
        match () {
            () if args::is(name, "NIGH") => Ok(Self::Nigh),
            () if args::is(name, "DATASKETCHES") => Ok(Self::DataSketches),
            () => Err("ERR the format must be NIGH or DATASKETCHES".into()),
        }
    }

    pub(super) fn encode(self, sketch: &Sketch) -> Outcome<Vec<u8>> {
        Ok(match self {
            Self::Nigh => sketch.to_bytes(),
            Self::DataSketches => sketch.to_datasketches()?,
        })
    }
}

/// The options that say how to read the bytes of an import.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub(super) format: Format,
    pub(super) items: Option<ItemRule>,
    pub(super) values: Option<ValueType>,
}

impl Reading {
    /// Whether the bytes are the sketch's file as they stand.
    pub(super) fn is_verbatim(self) -> bool {
        self.format == Format::Nigh && self.items.is_none()
    }

    /// The sketch, and its file for the journal.
    pub(super) fn decode<'a>(
        self,
        context: &mut Context<'_>,
        bytes: &'a [u8],
    ) -> Outcome<(Sketch, Cow<'a, [u8]>)> {
        let sketch = match (self.format, self.items) {
            (Format::Nigh, None) => return Ok((Sketch::from_bytes(bytes)?, bytes.into())),
            (Format::Nigh, Some(items)) => Sketch::from_bytes(bytes)?.with_items(items)?,
            (Format::DataSketches, items) => {
                // Only releases in which every Theta sketch held text have journalled an image.
                let items = items.or(context.replaying.then_some(ItemRule::Text));
                let import = Import::default().items(items).values(self.values);
                Sketch::from_datasketches(bytes, import)?
            }
        };
        let file = sketch.to_bytes();
        context.journal.reserve(file.len())?;
        Ok((sketch, file.into()))
    }
}

/// The word after `VALUES`.
pub(super) fn value_type(word: &[u8]) -> Outcome<ValueType> {
    let named = ValueType::ALL.iter().copied().find(|it| args::is(word, it.name()));
    named.ok_or("ERR the values must be FLOAT, DOUBLE, INT, LONG or STRING".into())
}
