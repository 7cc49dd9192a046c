//! The three stored forms: the sketch file, Redis's RDB fields, and SCANDUMP's header and chunks.

use bytemuck::{Pod, Zeroable};

use super::sub_filter::{Header, SubFilter};
use super::{Bloom, DEFAULT_EXPANSION, NON_SCALING};
use crate::bloom::chain::{Chain, Filter, Link};
use crate::cells::Cells;
use crate::codec::Body;
use crate::codec::chunks::Place;
use crate::codec::fields;
use crate::codec::fields::narrow;
use crate::codec::fields::{FieldSink, FieldSource, Loading, RedisFields};
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::{Error, Parameter, Result};

/// How SCANDUMP's header starts.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct ChainRecord {
    len: u64,
    links: u32,
    options: u32,
    expansion: u32,
}

/// What follows for each sub-filter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct LinkRecord {
    bytes: u64,
    bits: u64,
    len: u64,
    error: f64,
    bits_per_item: f64,
    hashes: u32,
    capacity: u64,
    log_bits: u8,
}

impl Bloom {
    fn read(
        record: ChainRecord,
        read_link: impl FnMut() -> Result<Link<SubFilter>>,
    ) -> Result<Self> {
        let ChainRecord { len, links, options, expansion } = record;
        require_valid(options < NON_SCALING << 1, "a Bloom filter has unknown options")?;
        let filter = Self { chain: Chain::read(links.into(), read_link)?, options, expansion };
        require_valid(filter.len() == len, "a Bloom filter's counts do not add up")?;
        Ok(filter)
    }

    fn record(&self) -> ChainRecord {
        let (options, expansion) = (self.options, self.expansion);
        ChainRecord { len: self.len(), links: self.sub_filters() as u32, options, expansion }
    }

    /// What SCANDUMP gives first.
    #[doc(hidden)]
    pub fn dump_header(&self) -> Vec<u8> {
        let mut out = bytemuck::bytes_of(&self.record()).to_vec();
        for Link { filter, len } in self.chain.links() {
            let Header { capacity, error, bits_per_item, hashes, log_bits } = filter.header;
            let (bits, bytes, len) = (filter.bits(), filter.bits() / 8, *len);
            let record =
                LinkRecord { bytes, bits, len, error, bits_per_item, hashes, capacity, log_bits };
            out.extend_from_slice(bytemuck::bytes_of(&record));
        }
        out
    }

    /// A filter with the shape and counts of a dump, and no bit set.
    #[doc(hidden)]
    pub fn from_dump_header(header: &[u8]) -> Result<Self> {
        let bad_length = || Error::corrupt("a Bloom filter's header has the wrong length");
        let (start, rest) =
            header.split_at_checked(size_of::<ChainRecord>()).ok_or_else(bad_length)?;
        let chain: ChainRecord = *bytemuck::from_bytes(start);
        let records = bytemuck::try_cast_slice::<_, LinkRecord>(rest).ok();
        let records = records.filter(|records| records.len() == chain.links as usize);
        let mut records = records.ok_or_else(bad_length)?.iter();
        Self::read(chain, || {
            let LinkRecord { bytes, bits, len, error, bits_per_item, hashes, capacity, log_bits } =
                *records.next().ok_or_else(bad_length)?;
            require_valid(bytes == bits / 8, "a Bloom filter's bits and bytes disagree")?;
            let header = Header { capacity, error, bits_per_item, hashes, log_bits };
            Ok(Link { filter: SubFilter::load(header, bits, Cells::zeroed)?, len })
        })
    }

    fn place(&self, offset: u64) -> Option<Place<'_>> {
        Place::find(self.chain.links().map(|link| link.filter.array()), offset)
    }

    /// The chunk that starts at `offset`, unless that is past the end.
    #[doc(hidden)]
    pub fn dump_chunk(&self, offset: u64) -> Option<&[u8]> {
        self.place(offset).map(Place::chunk)
    }

    /// Overwrites the bytes at `offset`. Gives `None` if that is past the end, and `Some(false)` if
    /// the chunk would leave its sub-filter.
    #[doc(hidden)]
    pub fn load_chunk(&mut self, offset: u64, chunk: &[u8]) -> Option<bool> {
        let Place { index, start, rest } = self.place(offset)?;
        let fits = chunk.len() <= rest.len();
        if fits {
            let mut bytes = self.chain.filter_mut(index).bytes.edit();
            bytes.range(start..start + chunk.len()).copy_from_slice(chunk);
        }
        Some(fits)
    }
}

impl RedisFields for Bloom {
    fn save_fields(&self, out: &mut dyn FieldSink) {
        let ChainRecord { len, links, options, expansion } = self.record();
        for field in [len, links.into(), options.into(), expansion.into()] {
            out.unsigned(field);
        }
        for Link { filter: filter @ SubFilter { header, bytes, .. }, len } in self.chain.links() {
            out.unsigned(header.capacity);
            out.double(header.error);
            out.unsigned(header.hashes.into());
            out.double(header.bits_per_item);
            out.unsigned(filter.bits());
            out.unsigned(header.log_bits.into());
            out.string(bytes);
            out.unsigned(*len);
        }
    }

    fn load_fields(input: &mut dyn FieldSource, loading: &Loading) -> Result<Self> {
        let version = loading.version;
        let record = ChainRecord {
            len: input.unsigned()?,
            links: narrow(input.unsigned()?)?,
            options: if version >= 2 { narrow(input.unsigned()?)? } else { 0 },
            expansion: if version >= 4 { narrow(input.unsigned()?)? } else { DEFAULT_EXPANSION },
        };
        Self::read(record, || {
            let (capacity, error) = (input.unsigned()?, input.double()?);
            let (hashes, bits_per_item) = (narrow(input.unsigned()?)?, input.double()?);
            let (bits, log_bits) = match version {
                0 => ((capacity as f64 * bits_per_item) as u64, 0),
                _ => (input.unsigned()?, narrow(input.unsigned()?)?),
            };
            let header = Header { capacity, error, bits_per_item, hashes, log_bits };
            let filter = SubFilter::load(header, bits, |_| fields::cells(input))?;
            Ok(Link { filter, len: input.unsigned()? })
        })
    }
}

impl Body for Bloom {
    fn write_body(&self, out: &mut Writer<'_>) {
        let ChainRecord { len, links, options, expansion } = self.record();
        out.u64(len);
        [links, options, expansion].into_iter().for_each(|field| out.u32(field));
        for Link { filter: filter @ SubFilter { header, bytes, .. }, len } in self.chain.links() {
            out.u64(header.capacity);
            out.f64(header.error);
            out.f64(header.bits_per_item);
            out.u64(filter.bits());
            out.u32(header.hashes);
            out.u8(header.log_bits);
            out.cells(bytes);
            out.u64(*len);
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let record = ChainRecord {
            len: input.u64()?,
            links: input.u32()?,
            options: input.u32()?,
            expansion: input.u32()?,
        };
        Self::read(record, || {
            let (capacity, error, bits_per_item) = (input.u64()?, input.f64()?, input.f64()?);
            let (bits, hashes, log_bits) = (input.u64()?, input.u32()?, input.u8()?);
            let header = Header { capacity, error, bits_per_item, hashes, log_bits };
            let filter = SubFilter::load(header, bits, |len| input.large_cells(len))?;
            Ok(Link { filter, len: input.u64()? })
        })
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.chain.heap_bytes()
    }

    fn state(&self) -> State {
        State {
            items: Some(self.len()),
            fill: Some(self.len() as f64 / self.capacity().max(1) as f64),
            error: Some(self.false_positive_rate()),
            parameters: vec![
                ("capacity", Parameter::Integer(self.capacity())),
                ("expansion", Parameter::Integer(self.expansion().unwrap_or(0).into())),
                ("filters", Parameter::Integer(self.sub_filters() as u64)),
            ],
        }
    }
}
