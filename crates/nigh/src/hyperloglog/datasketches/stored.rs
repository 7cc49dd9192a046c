//! The DataSketches layout in a sketch file, and its summary.

use super::estimate::LEAST_PACKED;
use super::{Form, HIGHEST_RANK, HyperLogLog, PRECISIONS, sparse_limit};
use crate::cells::Cells;
use crate::codec::{Body, Reader, Writer};
use crate::error::require_valid;
use crate::hyperloglog::coupons::Coupons;
use crate::hyperloglog::packed::{self, Registers};
use crate::hyperloglog::{entropy, kernels};
use crate::state::State;
use crate::{Error, ItemRule, Parameter, Result};

const STORED_SPARSE: u8 = 0;
const STORED_BYTES: u8 = 1;
const STORED_CODED: u8 = 2;

fn coded(ranks: &[u8]) -> Option<Vec<u8>> {
    if ranks.len() < LEAST_PACKED {
        return None;
    }
    let mut packed = vec![0; packed::byte_len(ranks.len())];
    kernels::pack(ranks, &mut packed);
    entropy::encode(Registers(&packed))
}

fn decoded(input: &mut Reader<'_>, len: usize) -> Result<Cells<u8>> {
    // A window has up to a thousand of these, each from a few bytes.
    input.admit(len as u64)?;
    let (code, mut cells) = (input.bytes()?, Cells::zeroed(len as u64)?);
    let mut packed = vec![0; packed::byte_len(len)];
    entropy::decode(&code, &mut packed)?;
    kernels::max_unpacked(&packed, cells.edit().all());
    Ok(cells)
}

impl Body for HyperLogLog {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u8(self.precision);
        out.u8(self.rule.code());
        match &self.form {
            Form::Sparse(coupons) => {
                out.u8(STORED_SPARSE);
                coupons.write(out);
            }
            Form::Dense(cells) => {
                if out.compresses()
                    && let Some(code) = coded(cells)
                {
                    out.u8(STORED_CODED);
                    return out.bytes(&code);
                }
                out.u8(STORED_BYTES);
                out.cells(cells);
            }
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (precision, rule) = (input.u8()?, ItemRule::of_code(input.u8()?)?);
        require_valid(PRECISIONS.contains(&precision), "a HyperLogLog has a bad precision")?;
        let len = 1usize << precision;
        let form = match input.u8()? {
            STORED_SPARSE => {
                Form::Sparse(Coupons::read(input, sparse_limit(precision), HIGHEST_RANK)?)
            }
            STORED_BYTES => Form::Dense(input.cells(len as u64)?),
            STORED_CODED if len >= LEAST_PACKED => Form::Dense(decoded(input, len)?),
            _ => return Err(Error::corrupt("a HyperLogLog has an unknown form")),
        };
        if let Form::Dense(cells) = &form {
            let highest = cells.iter().copied().fold(0, u8::max);
            let is_possible = (1..=HIGHEST_RANK).contains(&highest);
            require_valid(is_possible, "a HyperLogLog has impossible registers")?;
        }
        Ok(Self { form, precision, rule })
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
                ("item-rule", Parameter::Word(self.rule.name())),
            ],
        }
    }
}
