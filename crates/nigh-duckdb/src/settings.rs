//! The settings that follow a function's first argument. The C API has no named arguments, so the
//! usual ones go by their place, and any can be a field of a struct.

use std::str::FromStr;

use nigh_arrow::Bump;

use crate::Result;
use crate::api::{Type, Vector};
use crate::arrays::Picked;

pub(crate) const NOT_CONSTANT: &str = "must be the same in every row";

/// One setting, which is constant and not null.
pub(crate) struct Setting<'a> {
    pub(crate) name: &'a str,
    vector: &'a Vector<'a>,
}

/// Gives `apply` each setting. `by_place` has the names of those that are not in a struct.
pub(crate) fn for_each(
    arguments: &[Vector<'_>],
    by_place: &[&str],
    mut apply: impl FnMut(Setting<'_>) -> Result,
) -> Result {
    let mut seen = Vec::new();
    let mut visit = |name: &str, vector: &Vector<'_>| {
        let name = name.to_lowercase();
        let complaint = match () {
            () if name.is_empty() => return Err("each setting in a struct needs its name".into()),
            () if seen.contains(&name) => "is given twice",
            () if !vector.is_constant() => NOT_CONSTANT,
            () if !vector.is_valid(0) => "must not be NULL",
            () => {
                seen.push(name.clone());
                return apply(Setting { name: &name, vector });
            }
        };
        Err(format!("the setting {name:?} {complaint}").into())
    };
    for (place, argument) in arguments.iter().enumerate() {
        match (argument.fields(), by_place.get(place)) {
            (Some(fields), _) => fields.iter().try_for_each(|(name, field)| visit(name, field))?,
            (None, Some(name)) => visit(name, argument)?,
            (None, None) => {
                let usual = by_place.join(" and ");
                return Err(format!("after {usual}, further settings go in a struct").into());
            }
        }
    }
    Ok(())
}

impl Setting<'_> {
    pub(crate) fn real(&self) -> Result<f64> {
        let read = || -> Result<f64> {
            let picked = Picked::new(self.vector, &[0], "numbers")?;
            Ok(picked.column().numbers(None, &Bump::new())?.values[0])
        };
        read().map_err(|_| self.is_not("a number"))
    }

    pub(crate) fn whole<T: TryFrom<u64>>(&self) -> Result<T> {
        let read = || -> Result<u64> {
            let picked = Picked::new(self.vector, &[0], "numbers")?;
            Ok(picked.column().weights(&Bump::new())?.values[0])
        };
        let most = u64::MAX >> (64 - 8 * size_of::<T>());
        let whole = read().ok().and_then(|it| it.try_into().ok());
        whole.ok_or_else(|| self.is_not(&format!("a whole number from 0 to {most}")))
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        match self.vector.data_type() {
            Type::Boolean => Ok(self.vector.slots::<u8>()[0] != 0),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub(crate) fn word<T: FromStr<Err = nigh::Error>>(&self) -> Result<T> {
        match self.vector.data_type() {
            Type::Text => Ok(str::from_utf8(self.vector.strings()(0))?.parse()?),
            _ => Err(self.is_not("text")),
        }
    }

    pub(crate) fn unknown<T>(&self) -> Result<T> {
        Err(format!("it has no setting {:?}", self.name).into())
    }

    fn is_not(&self, wanted: &str) -> Box<dyn std::error::Error + Send + Sync> {
        format!("the setting {:?} must be {wanted}", self.name).into()
    }
}
