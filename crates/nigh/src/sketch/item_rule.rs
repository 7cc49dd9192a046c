//! The [`ItemRule`] of a sketch whose type is learnt at run time.

use super::Sketch;
use crate::{ItemRule, Result};

impl Sketch {
    /// What the items of a Theta sketch or of a DataSketches HyperLogLog are, with or without a window.
    #[inline]
    pub fn item_rule(&self) -> Option<ItemRule> {
        match self {
            Self::Theta(sketch) => Some(sketch.item_rule()),
            Self::DataSketchesHyperLogLog(sketch) => Some(sketch.item_rule()),
            Self::Windowed(ring) => ring.template().item_rule(),
            _ => None,
        }
    }

    /// As [`Theta::with_items`](crate::Theta::with_items).
    ///
    /// # Errors
    ///
    /// As that, and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a sketch that has no rule,
    /// or has a window and another rule.
    pub fn with_items(self, rule: ItemRule) -> Result<Self> {
        match self {
            Self::Theta(sketch) => sketch.with_items(rule).map(Self::from),
            Self::DataSketchesHyperLogLog(sketch) => sketch.with_items(rule).map(Self::from),
            same if same.item_rule() == Some(rule) => Ok(same),
            other => Err(other.refusal(&format!("cannot take {rule} as the rule for its items"))),
        }
    }
}
