//! The filter as a sketch file, as RedisBloom's fields, and as the chunks of `CF.SCANDUMP`.

use bytemuck::{Pod, Zeroable};

use super::table::Table;
use super::{Cuckoo, MAX_BASE_BUCKETS, MAX_TABLES};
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

/// Earlier encodings store no parameters, and their tables all have the base size.
const FIRST_VERSION_WITH_PARAMETERS: u16 = 4;

/// The first chunk of a dump. The other two forms hold the same numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Header {
    items: u64,
    base_buckets: u64,
    deletes: u64,
    tables: u64,
    bucket_size: u16,
    max_iterations: u16,
    expansion: u16,
}

impl Header {
    fn of(filter: &Cuckoo) -> Self {
        Self {
            items: filter.items,
            base_buckets: filter.base_buckets(),
            deletes: filter.deletes,
            tables: filter.tables.len() as u64,
            bucket_size: filter.bucket_size.into(),
            max_iterations: filter.max_iterations,
            expansion: filter.expansion,
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        bytemuck::try_pod_read_unaligned(bytes)
            .map_err(|_| Error::corrupt("a cuckoo filter's header has the wrong length"))
    }

    /// Checks the numbers, and calls `next` for each table's buckets and slots.
    fn build(self, mut next: impl FnMut(&Cuckoo) -> Result<(u64, Cells<u8>)>) -> Result<Cuckoo> {
        let Self { items, base_buckets, deletes, tables, .. } = self;
        let bucket_size = narrow(self.bucket_size.into())?;
        let mut filter = Cuckoo::without_tables(bucket_size, self.max_iterations, self.expansion)
            .map_err(|error| Error::corrupt(error.to_string()))?;
        (filter.items, filter.deletes) = (items, deletes);
        require_valid(
            (1..=MAX_TABLES as u64).contains(&tables)
                && base_buckets.is_power_of_two()
                && base_buckets <= MAX_BASE_BUCKETS,
            "a cuckoo filter has an impossible number of sub-filters or buckets",
        )?;
        for _ in 0..tables {
            let (buckets, slots) = next(&filter)?;
            let in_order = filter
                .tables
                .last()
                .map_or(buckets == base_buckets, |last| buckets >= last.buckets());
            require_valid(
                in_order
                    && buckets.is_power_of_two()
                    && buckets.checked_mul(bucket_size.into()) == Some(slots.len() as u64),
                "a cuckoo sub-filter has the wrong size",
            )?;
            filter.push(Table::over(slots, buckets))?;
        }
        Ok(filter)
    }
}

impl Cuckoo {
    /// The chunk that opens a dump.
    #[doc(hidden)]
    pub fn dump_header(&self) -> Result<Vec<u8>> {
        let mut tables = self.tables.iter().enumerate();
        if !tables.all(|(index, table)| table.buckets() == self.planned_buckets(index)) {
            return Err(Error::invalid(
                "the sub-filters do not follow the expansion, which a header cannot say: use DUMP",
            ));
        }
        Ok(bytemuck::bytes_of(&Header::of(self)).to_vec())
    }

    /// A filter with the header's shape and counts, and empty slots.
    #[doc(hidden)]
    pub fn from_dump_header(bytes: &[u8]) -> Result<Self> {
        let header = Header::parse(bytes)?;
        require_valid(
            header.tables == 1 || header.expansion.is_power_of_two(),
            "a cuckoo filter has grown by an impossible expansion",
        )?;
        header.build(|filter| {
            let grown = |last: &Table| last.buckets().saturating_mul(filter.expansion.into());
            let buckets = filter.tables.last().map_or(header.base_buckets, grown);
            Ok((buckets, Table::new(buckets, filter.bucket_size)?.slots))
        })
    }

    /// Slots from `offset` in all tables end to end, up to the end of one table.
    #[doc(hidden)]
    pub fn dump_chunk(&self, offset: u64) -> Option<&[u8]> {
        self.place(offset).map(Place::chunk)
    }

    /// Overwrites slots from `offset`, which must all lie in one table.
    #[doc(hidden)]
    pub fn load_chunk(&mut self, offset: u64, chunk: &[u8]) -> Result<()> {
        let Place { index, start, .. } = self
            .place(offset)
            .filter(|place| (1..=place.rest.len()).contains(&chunk.len()))
            .ok_or_else(|| Error::invalid("the chunk does not lie within one sub-filter"))?;
        self.tables[index].slots.edit().range(start..start + chunk.len()).copy_from_slice(chunk);
        Ok(())
    }

    fn place(&self, offset: u64) -> Option<Place<'_>> {
        Place::find(self.tables.iter().map(|table| &*table.slots), offset)
    }
}

impl RedisFields for Cuckoo {
    fn save_fields(&self, out: &mut dyn FieldSink) {
        let counts = [self.tables.len() as u64, self.base_buckets(), self.items, self.deletes];
        let parameters = [self.bucket_size.into(), self.max_iterations, self.expansion];
        counts.into_iter().chain(parameters.map(u64::from)).for_each(|field| out.unsigned(field));
        for table in &self.tables {
            out.unsigned(table.buckets());
            out.string(&table.slots);
        }
    }

    fn load_fields(input: &mut dyn FieldSource, loading: &Loading) -> Result<Self> {
        let mut header = Header {
            tables: input.unsigned()?,
            base_buckets: input.unsigned()?,
            items: input.unsigned()?,
            deletes: 0,
            bucket_size: loading.cuckoo_bucket_size.into(),
            max_iterations: loading.cuckoo_max_iterations,
            expansion: loading.cuckoo_expansion,
        };
        let current = loading.version >= FIRST_VERSION_WITH_PARAMETERS;
        if current {
            header.deletes = input.unsigned()?;
            header.bucket_size = narrow(input.unsigned()?)?;
            header.max_iterations = narrow(input.unsigned()?)?;
            header.expansion = narrow(input.unsigned()?)?;
        }
        header.build(|_| {
            let buckets = if current { input.unsigned()? } else { header.base_buckets };
            Ok((buckets, fields::cells(input)?))
        })
    }
}

impl Body for Cuckoo {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.bytes(bytemuck::bytes_of(&Header::of(self)));
        for table in &self.tables {
            out.u64(table.buckets());
            out.cells(&table.slots);
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        Header::parse(&input.bytes()?)?.build(|filter| {
            let buckets = input.u64()?;
            Ok((buckets, input.large_cells(buckets.saturating_mul(filter.bucket_size.into()))?))
        })
    }

    fn heap_bytes(&self) -> usize {
        let listed = if self.tables.len() > 1 { size_of_val(&self.tables[..]) } else { 0 };
        listed + self.capacity() as usize
    }

    fn state(&self) -> State {
        State {
            items: Some(self.items),
            fill: Some(self.items as f64 / self.capacity() as f64),
            error: Some(self.false_positive_rate()),
            parameters: vec![
                ("capacity", Parameter::Integer(self.capacity())),
                ("filters", Parameter::Integer(self.tables.len() as u64)),
                ("expansion", Parameter::Integer(self.expansion.into())),
                ("bucket-size", Parameter::Integer(self.bucket_size.into())),
                ("max-iterations", Parameter::Integer(self.max_iterations.into())),
            ],
        }
    }
}
