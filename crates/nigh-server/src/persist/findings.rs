use crate::{Damage, Error};

/// Decides what damage does: it stops a start, and is collected by a check.
pub(super) enum Findings {
    Refuse,
    Collect(Vec<Damage>),
}

impl Findings {
    pub(super) fn report(&mut self, damage: Damage) -> Result<(), Error> {
        match self {
            Self::Refuse => return Err(Error::Damaged(damage)),
            Self::Collect(all) => all.push(damage),
        }
        Ok(())
    }
}
