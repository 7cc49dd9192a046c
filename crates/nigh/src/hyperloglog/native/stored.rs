//! The native HyperLogLog in a sketch file, and its summary.

use super::{Form, HyperLogLog};
use crate::cells::Cells;
use crate::codec::Body;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::hyperloglog::coupons::{self, Coupons};
use crate::hyperloglog::entropy;
use crate::hyperloglog::packed::{self, Registers};
use crate::hyperloglog::sizing::PRECISIONS;
use crate::state::State;
use crate::{Error, Parameter, Result};

const STORED_SPARSE: u8 = 0;
const STORED_PACKED: u8 = 1;
const STORED_CODED: u8 = 2;

impl HyperLogLog {
    /// Reads the body of a small sketch as hashes, if inserting those is the same as merging with it.
    pub(crate) fn hashes_to_merge(
        &self,
        input: &mut Reader<'_>,
    ) -> Result<Option<impl ExactSizeIterator<Item = u64> + use<>>> {
        let (precision, seed, form) = (input.u8()?, input.u64()?, input.u8()?);
        if (precision, seed, form) != (self.precision, self.seed, STORED_SPARSE) {
            return Ok(None);
        }
        let sorted = coupons::read_sorted(input, coupons::limit(precision), coupons::HIGHEST_RANK)?;
        input.finish().map(|()| Some(sorted.into_iter().map(coupons::to_hash)))
    }
}

impl Body for HyperLogLog {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u8(self.precision);
        out.u64(self.seed);
        match &self.form {
            Form::Sparse(coupons) => {
                out.u8(STORED_SPARSE);
                coupons.write(out);
            }
            Form::Dense(cells) => {
                if out.compresses()
                    && let Some(code) = entropy::encode(Registers(cells))
                {
                    out.u8(STORED_CODED);
                    return out.bytes(&code);
                }
                out.u8(STORED_PACKED);
                out.cells(cells);
            }
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (precision, seed) = (input.u8()?, input.u64()?);
        require_valid(PRECISIONS.contains(&precision), "a HyperLogLog has a bad precision")?;
        let len = packed::byte_len(1 << precision) as u64;
        let form = match input.u8()? {
            STORED_SPARSE => Form::Sparse(Coupons::read(
                input,
                coupons::limit(precision),
                coupons::HIGHEST_RANK,
            )?),
            STORED_PACKED => Form::Dense(input.cells(len)?),
            STORED_CODED => {
                // A window has up to a thousand of these, each from a few bytes.
                input.admit(len)?;
                let (code, mut cells) = (input.bytes()?, Cells::zeroed(len)?);
                entropy::decode(&code, cells.edit().all())?;
                Form::Dense(cells)
            }
            _ => return Err(Error::corrupt("a HyperLogLog has an unknown form")),
        };
        if let Form::Dense(cells) = &form {
            let highest = Registers(cells).histogram().iter().rposition(|count| *count > 0);
            let possible = highest.is_some_and(|rank| (1..=65 - precision).contains(&(rank as u8)));
            require_valid(possible, "a HyperLogLog has impossible registers")?;
        }
        Ok(Self { form, seed, precision })
    }

    fn heap_bytes(&self) -> usize {
        self.form.heap_bytes()
    }

    fn state(&self) -> State {
        State {
            items: Some(self.estimate()),
            fill: None,
            error: Some(self.standard_error()),
            parameters: vec![
                ("precision", Parameter::Integer(self.precision.into())),
                ("encoding", Parameter::Word(self.form.name())),
                ("seed", Parameter::Integer(self.seed)),
            ],
        }
    }
}
