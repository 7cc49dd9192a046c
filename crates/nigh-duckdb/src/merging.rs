//! The aggregate that unites a column of sketches.

use nigh::Union;

use crate::Result;
use crate::api::{Aggregate, States, Value, Vector};

pub(crate) struct Merging;

impl Aggregate for Merging {
    type State = Option<Box<Union>>;

    fn update(&self, arguments: &[Vector<'_>], states: &mut States<'_, Self::State>) -> Result {
        let (column, file) = (&arguments[0], arguments[0].strings());
        for row in (0..column.len()).filter(|row| column.is_valid(*row)) {
            states.of(row).get_or_insert_default().add_bytes(file(row))?;
        }
        Ok(())
    }

    fn combine(&self, source: &Self::State, target: &mut Self::State) -> Result {
        let Some(copy) = source.as_deref().map(Union::try_clone).transpose()? else {
            return Ok(());
        };
        match target {
            Some(union) => copy.finish()?.map_or(Ok(()), |sketch| union.add(sketch))?,
            None => *target = Some(Box::new(copy)),
        }
        Ok(())
    }

    fn finish(&self, state: &Self::State) -> Result<Value> {
        let Some(union) = state else { return Ok(Value::Null) };
        union.try_clone()?.finish()?.map_or(Ok(Value::Null), |it| Value::string(it.to_bytes()))
    }
}
